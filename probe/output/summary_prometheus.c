// Prometheus's text format, with totals since the start. Every series has the label "probes", so
// that the files of several runs can stand side by side.
#include "output/summary.h"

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
static void write_label_name(struct sink *sink, const struct query *query, size_t index)
{
	static const char *const taken[] = { "probes", "le", "quantile", "stack" };
	char *name = plain_name(query->fields.items[index].label);
	bool is_taken = false;

	for (size_t i = 0; i < LENGTH(taken); i++)
		is_taken |= strcmp(name, taken[i]) == 0;
	for (size_t i = 0; i < index; i++) {
		char *earlier = plain_name(query->fields.items[i].label);

		is_taken |= strcmp(name, earlier) == 0;
		free(earlier);
	}
	sink_text(sink, ",");
	sink_text(sink, name);
	if (is_taken)
		sink_printf(sink, "__%zu", index);
	free(name);
}

static void write_key(struct sink *sink, const struct query *query, const struct hit *hit)
{
	for (size_t i = 0; i < hit->site->fields.count; i++) {
		const struct datum *datum = &hit->data[i];

		write_label_name(sink, query, i);
		sink_text(sink, "=\"");
		sink->cursor =
			datum_text(sink_reserve(sink, datum_room(datum)), datum, ESCAPE_LABEL);
		if (datum->is_cut)
			summary_mark_cut(sink, hit);
		sink_text(sink, "\"");
	}
	if (!hit->stack)
		return;
	sink_text(sink, ",stack=\"");
	for (size_t i = 0; i < hit->stack->depth; i++) {
		sink_text(sink, i ? ";" : "");
		sink_escaped(sink, hit->stack->frames[i], strlen(hit->stack->frames[i]),
			     ESCAPE_LABEL);
	}
	sink_text(sink, "\"");
}

// Leaves the braces open.
static void start_series(struct sink *sink, const struct query *query, const char *family,
			 const char *suffix, const char *labels)
{
	sink_text(sink, family);
	sink_text(sink, suffix);
	sink_text(sink, "{probes=\"");
	vec_each(pattern, &query->patterns) {
		sink_text(sink, pattern == query->patterns.items ? "" : " ");
		sink_escaped(sink, pattern->text, strcspn(pattern->text, "("), ESCAPE_LABEL);
	}
	sink_text(sink, "\"");
	sink_text(sink, labels);
}

static void write_value(struct sink *sink, wide_int value, bool is_time)
{
	if (is_time)
		sink_printf(sink, "%.15Lg", (long double)value / 1e9L);
	else
		sink_i128(sink, value);
}

static void write_sample(struct sink *sink, const struct query *query, const char *family,
			 const char *suffix, const char *labels, wide_int value, bool is_time)
{
	start_series(sink, query, family, suffix, labels);
	sink_text(sink, "} ");
	write_value(sink, value, is_time);
	sink_text(sink, "\n");
}

static void start_family(struct sink *sink, const char *family, const char *type, const char *help)
{
	sink_printf(sink, "# HELP %s %s\n# TYPE %s %s\n", family, help, family, type);
}

// The bounds are fixed, a power of two apart, so that rows, runs and machines can be added up:
// from 1 microsecond to 2 minutes, or from 0 to 2^40.
static void write_histograms(struct sink *sink, const struct summary_view *view)
{
	const struct query *query = view->query;
	bool is_time = query->command == COMMAND_LATENCY;
	const char *family = is_time ? "usdtprobe_latency_seconds" : "usdtprobe_value";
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
			start_series(sink, query, family, "_bucket", row->key);
			sink_text(sink, ",le=\"");
			write_value(sink, high, is_time);
			sink_printf(sink, "\"} %llu\n", (unsigned long long)count);
		}
		start_series(sink, query, family, "_bucket", row->key);
		sink_printf(sink, ",le=\"+Inf\"} %llu\n", (unsigned long long)row->count);
		write_sample(sink, query, family, "_sum", row->key, row->sum, is_time);
		write_sample(sink, query, family, "_count", row->key, row->count, false);
	}
}

static void write_summary(struct sink *sink, const struct summary_view *view)
{
	const struct query *query = view->query;

	if (query_has_histograms(query)) {
		write_histograms(sink, view);
	} else {
		start_family(sink, "usdtprobe_hits_total", "counter",
			     "Hits that passed the filter.");
		vec_each(row, &view->rows)
			write_sample(sink, query, "usdtprobe_hits_total", "", (*row)->key,
				     (*row)->count, false);
	}
	if (query->value.root && !query_has_histograms(query)) {
		start_family(sink, "usdtprobe_summed", "gauge", "Total of --sum, which may fall.");
		vec_each(row, &view->rows)
			write_sample(sink, query, "usdtprobe_summed", "", (*row)->key, (*row)->sum,
				     false);
	}
	start_family(sink, "usdtprobe_lost_total", "counter", "Hits that could not be recorded.");
	write_sample(sink, query, "usdtprobe_lost_total", "", "", totals_lost(view->totals), false);
	sink_end_record(sink);
}

const struct summary_format prometheus_summary = { .key = write_key,
						   .write = write_summary,
						   .is_cumulative = true };
