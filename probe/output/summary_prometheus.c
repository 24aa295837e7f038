// Prometheus's text format, with totals since the start. A question that has a name gives it to its
// metrics. Without one, every series has the label "probes", so that the files of several runs can
// stand side by side.
#include "output/view.h"

#include <ctype.h>

// "str(arg1)" becomes str_arg1.
static char *plain_name(const char *label)
{
	char *name = xcalloc(strlen(label) + sizeof "key", 1), *out = name;

	for (const char *at = label; *at; at++) {
		if (isalpha((unsigned char)*at) || (isdigit((unsigned char)*at) && out > name))
			*out++ = *at;
		else if (out > name && out[-1] != '_')
			*out++ = '_';
	}
	out -= out > name && out[-1] == '_';
	memcpy(out, out > name ? "" : "key", out > name ? 1 : sizeof "key");
	return name;
}

// A plain name never has two underscores in a row, so numbering it that way makes it unique.
static void write_label_name(struct sink *sink, const struct question *question, size_t index)
{
	static const char *const taken[] = { "probes", "le", "quantile", "stack" };
	char *name = plain_name(question->fields.items[index].label);
	bool is_taken = false;

	for (size_t i = 0; i < LENGTH(taken); i++)
		is_taken |= strcmp(name, taken[i]) == 0;
	for (size_t i = 0; i < index; i++) {
		char *earlier = plain_name(question->fields.items[i].label);

		is_taken |= strcmp(name, earlier) == 0;
		free(earlier);
	}
	sink_text(sink, ",");
	sink_text(sink, name);
	if (is_taken)
		sink_printf(sink, "__%zu", index);
	free(name);
}

static void write_own_label(struct sink *sink, const struct question *question)
{
	sink_text(sink, question->name ? "question=\"" : "probes=\"");
	sink_text(sink, question->name ?: "");
	for (size_t i = 0; !question->name && i < question->patterns.count; i++) {
		const char *text = question->patterns.items[i].text;

		sink_text(sink, i ? " " : "");
		sink_escaped(sink, text, strcspn(text, "("), ESCAPE_LABEL);
	}
	sink_text(sink, "\"");
}

static void write_labels(struct sink *sink, const struct question *question,
			 const struct tuple *key)
{
	write_own_label(sink, question);
	for (size_t i = 0; key && i < key->schema->fields.count; i++) {
		write_label_name(sink, question, i);
		sink_text(sink, "=\"");
		sink_datum(sink, &key->data[i], ESCAPE_LABEL);
		if (key->data[i].is_cut)
			text_mark_cut(sink, key);
		sink_text(sink, "\"");
	}
	if (!key || !key->stack)
		return;
	sink_text(sink, ",stack=\"");
	for (size_t i = 0; i < key->stack->depth; i++) {
		sink_text(sink, i ? ";" : "");
		sink_escaped(sink, key->stack->frames[i], strlen(key->stack->frames[i]),
			     ESCAPE_LABEL);
	}
	sink_text(sink, "\"");
}

// Leaves the braces open.
static void start_series(struct sink *sink, const struct question *question, const char *family,
			 const char *suffix, const struct tuple *key)
{
	sink_text(sink, family);
	sink_text(sink, suffix);
	sink_text(sink, "{");
	write_labels(sink, question, key);
}

static void write_value(struct sink *sink, wide_int value, bool is_time)
{
	if (is_time)
		sink_printf(sink, "%.15Lg", (long double)value / 1e9L);
	else
		sink_i128(sink, value);
}

static void write_sample(struct sink *sink, const struct question *question, const char *family,
			 const char *suffix, const struct tuple *key, wide_int value, bool is_time)
{
	start_series(sink, question, family, suffix, key);
	sink_text(sink, "} ");
	write_value(sink, value, is_time);
	sink_text(sink, "\n");
}

static void start_family(struct sink *sink, const char *family, const char *type, const char *help)
{
	sink_printf(sink, "# HELP %s %s\n# TYPE %s %s\n", family, help, family, type);
}

// The name of a metric, to free: the question's with `suffix`, or else `unnamed`.
static char *family_of(const struct question *question, const char *suffix, const char *unnamed)
{
	char *family = question->name ? xasprintf("usdtprobe_%s%s", question->name, suffix)
				      : xasprintf("usdtprobe_%s", unnamed);

	for (char *dash = family; (dash = strchr(dash, '-'));)
		*dash = '_';
	return family;
}

// The bounds are fixed, a power of two apart, so that rows, runs and machines can be added up:
// from 1 microsecond to 2 minutes, or from 0 to 2^40.
static void write_histograms(struct sink *sink, const struct view *view, const char *family)
{
	const struct question *question = view->question;
	bool is_time = question->kind == QUESTION_LATENCY;
	int first = is_time ? 10 : 0, last = is_time ? 37 : 40;

	start_family(sink, family, "histogram",
		     is_time ? "Time from START to END." : "Values of --of.");
	vec_each(each, &view->rows) {
		const struct summary_row *row = *each;
		size_t next = 0;
		uint64_t count = 0;

		for (int group = first; group <= last; group++) {
			wide_int low, high;

			while (next < row->buckets.count &&
			       histogram_group(row->buckets.items[next].index, BUCKET_BITS) <=
				       group)
				count += row->buckets.items[next++].count;
			histogram_group_range(group, BUCKET_BITS, &low, &high);
			start_series(sink, question, family, "_bucket", &row->key);
			sink_text(sink, ",le=\"");
			write_value(sink, high, is_time);
			sink_printf(sink, "\"} %llu\n", (unsigned long long)count);
		}
		start_series(sink, question, family, "_bucket", &row->key);
		sink_printf(sink, ",le=\"+Inf\"} %llu\n", (unsigned long long)row->count);
		write_sample(sink, question, family, "_sum", &row->key, row->sum, is_time);
		write_sample(sink, question, family, "_count", &row->key, row->count, false);
	}
}

static void write_view(struct sink *sink, const struct view *view)
{
	const struct question *question = view->question;
	char *family = !question_has_histograms(question)
			       ? family_of(question, "_total", "hits_total")
		       : question->kind == QUESTION_LATENCY
			       ? family_of(question, "_seconds", "latency_seconds")
			       : family_of(question, "", "value");

	if (question_has_histograms(question)) {
		write_histograms(sink, view, family);
	} else {
		start_family(sink, family, "counter", "Hits that passed the filter.");
		if (question_streams(question))
			write_sample(sink, question, family, "", NULL, view->streamed, false);
		vec_each(row, &view->rows)
			write_sample(sink, question, family, "", &(*row)->key, (*row)->count,
				     false);
	}
	free(family);
	if (question->kind != QUESTION_COUNT || !question->value.root)
		return;
	family = family_of(question, "_summed", "summed");
	start_family(sink, family, "gauge", "Total of --sum, which may fall.");
	vec_each(row, &view->rows)
		write_sample(sink, question, family, "", &(*row)->key, (*row)->sum, false);
	free(family);
}

void prometheus_write_views(struct sink *sink, const struct views *views)
{
	vec_each(view, views)
		write_view(sink, view);
	start_family(sink, "usdtprobe_lost_total", "counter", "Hits that could not be recorded.");
	vec_each(view, views)
		write_sample(sink, view->question, "usdtprobe_lost_total", "", NULL,
			     totals_lost(&view->totals), false);
	sink_end_record(sink);
}
