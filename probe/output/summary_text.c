// Summaries for people: a table with a line for each key, or bars for each histogram.
#include "common/clock.h"
#include "output/sleep_details.h"
#include "output/table.h"

enum { BAR_WIDTH = 40, BARS_MAX = 24, RANGE_WIDTH = 22, COUNT_WIDTH = 10 };

static void write_title(struct sink *sink, const struct tuple *key)
{
	for (size_t i = 0; i < key->schema->fields.count; i++) {
		sink_text(sink, i ? " " : "");
		sink_styled(sink, STYLE_HEADING, key->schema->fields.items[i].name);
		sink_text(sink, "=");
		table_write_key_cell(sink, key, i);
	}
	sink_text(sink, key->schema->fields.count ? "\n" : "");
	if (key->stack)
		text_stack(sink, key->stack);
}

static void write_statistics(struct sink *sink, const struct question *question,
			     const struct summary_row *row)
{
	static const unsigned percents[] = { 50, 90, 99 };

	sink_printf(sink, "count %llu  min ", (unsigned long long)row->count);
	columns_write_value(sink, question, row->buckets.items[0].least);
	sink_text(sink, "  mean ");
	columns_write_mean(sink, question, row);
	for (size_t i = 0; i < LENGTH(percents); i++) {
		sink_printf(sink, "  p%u ", percents[i]);
		columns_write_value(sink, question,
				    histogram_percentile(&row->buckets, row->count, percents[i]));
	}
	sink_text(sink, "  max ");
	columns_write_value(sink, question, row->buckets.items[row->buckets.count - 1].most);
	if (question->kind == QUESTION_LATENCY) {
		sink_text(sink, "  total ");
		columns_write_value(sink, question, row->sum);
	}
	if (question->kind == QUESTION_LATENCY && extras_self(row_amounts(row)) != row->sum) {
		sink_text(sink, "  self ");
		columns_write_value(sink, question, extras_self(row_amounts(row)));
	}
	if (extras_part_count(question)) {
		sink_text(sink, "\n");
		extras_write_text_parts(sink, question, row_amounts(row));
	}
	sink_text(sink, "\n");
}

// Returns its length.
static size_t write_range(struct sink *sink, const struct question *question, int group,
			  int coarseness)
{
	size_t start = sink->cursor - sink->start;
	wide_int low, high;

	histogram_group_range(group, coarseness, &low, &high);
	columns_write_value(sink, question, low);
	if (high != low) {
		sink_text(sink, " .. ");
		columns_write_value(sink, question, high);
	}
	return sink->cursor - sink->start - start;
}

static size_t range_length(struct sink *sink, const struct question *question, int group,
			   int coarseness)
{
	size_t length = write_range(sink, question, group, coarseness);

	sink->cursor -= length;
	return length;
}

static void write_bar(struct sink *sink, uint64_t count, uint64_t largest)
{
	int length = (int)(((wide_int)count * BAR_WIDTH + largest - 1) / largest);

	sink_printf(sink, " %*llu |%s%-*.*s%s|\n", (int)MAX(COUNT_WIDTH, text_digits(largest)),
		    (unsigned long long)count, sink_style_code(sink, STYLE_AMOUNT), BAR_WIDTH,
		    length, "########################################",
		    sink_style_code(sink, STYLE_PLAIN));
}

// The bars are as fine as fits on a screen. Of powers of two, the empty ones are left out if need
// be.
static void write_bars(struct sink *sink, const struct question *question, const histogram *buckets)
{
	int coarseness = -1, first, last;
	uint64_t *counts, largest = 1;
	size_t width = RANGE_WIDTH;

	do {
		first = histogram_group(buckets->items[0].index, ++coarseness);
		last = histogram_group(buckets->items[buckets->count - 1].index, coarseness);
	} while (last - first >= BARS_MAX && coarseness < BUCKET_BITS);
	counts = xcalloc(last - first + 1, sizeof *counts);
	vec_each(bucket, buckets) {
		uint64_t *count = &counts[histogram_group(bucket->index, coarseness) - first];

		*count += bucket->count;
		largest = MAX(largest, *count);
	}
	for (int group = first; group <= last; group++) {
		size_t length = range_length(sink, question, group, coarseness);

		width = MAX(width, length);
	}
	for (int group = first; group <= last; group++) {
		if (!counts[group - first] && last - first >= BARS_MAX)
			continue;
		sink_text(sink, "  ");
		sink_pad(sink, write_range(sink, question, group, coarseness), width);
		write_bar(sink, counts[group - first], largest);
	}
	free(counts);
}

static void write_interval_heading(struct sink *sink, const struct views *views)
{
	char clock[TIMESTAMP_MAX];
	time_t now = (time_t)(timestamps_unix_ns(views->timestamps, views->time_ns) / NS_PER_S);

	if (views->options->time_style == TIME_MONOTONIC)
		strftime(clock, sizeof clock, "%T", localtime(&now));
	else
		*timestamps_text(clock, views->timestamps, views->time_ns) = '\0';
	sink_printf(sink, "\n%s[%.*s]%s\n", sink_style_code(sink, STYLE_FAINT),
		    (int)strcspn(clock, " "), clock, sink_style_code(sink, STYLE_PLAIN));
}

static void write_view(struct sink *sink, const struct view *view)
{
	const struct question *question = view->question;
	bool has_keys = question->fields.count || question->has_stack;
	bool has_bars = question_has_histograms(question) &&
			(question->has_bars || (!has_keys && !extras_part_count(question)));

	if (question->name) {
		sink_text(sink, "\n");
		sink_styled(sink, STYLE_PROBE, question->name);
		sink_text(sink, view->rows.count ? ":\n" : ": no hits\n");
	}
	if (!has_bars && view->rows.count)
		table_write(sink, view, &(struct table_options){ .marked_column = -1 });
	for (size_t i = 0; has_bars && i < view->rows.count; i++) {
		sink_text(sink, i ? "\n" : "");
		write_title(sink, &view->rows.items[i]->key);
		write_statistics(sink, question, view->rows.items[i]);
		write_bars(sink, question, &view->rows.items[i]->buckets);
		sleep_details_text(sink, sleep_sums_get(view->rows.items[i]->sleeps));
		sink_end_record(sink);
	}
	if (view->rows.count < view->row_count)
		sink_printf(sink, "(%zu more)\n", view->row_count - view->rows.count);
}

void text_write_views(struct sink *sink, const struct views *views)
{
	if (views->options->interval_ns && !views->options->is_live)
		write_interval_heading(sink, views);
	vec_each(view, views)
		if (!question_streams(view->question))
			write_view(sink, view);
}
