// Summaries for people: a table of counts, or bars for each histogram.
#include "common/clock.h"
#include "output/summary.h"
#include "output/table.h"

enum { BAR_WIDTH = 40, BARS_MAX = 24, RANGE_WIDTH = 22, COUNT_WIDTH = 10 };

static void write_key(struct sink *sink, const struct query *query, const struct hit *hit)
{
	(void)query;
	for (size_t i = 0; i < hit->site->fields.count; i++) {
		const struct datum *datum = &hit->data[i];
		bool is_probe = hit->site->fields.items[i].kind == FIELD_PROBE;

		sink_text(sink, i ? TABLE_NEXT_CELL : "");
		sink->cursor = datum_text(sink_reserve(sink, datum_room(datum)), datum,
					  is_probe ? ESCAPE_BARE : ESCAPE_QUOTED);
	}
	if (hit->stack)
		text_stack(sink, hit->stack);
}

static void write_value(struct sink *sink, const struct query *query, wide_int value)
{
	if (query->command == COMMAND_LATENCY)
		sink->cursor = text_duration(sink_reserve(sink, TEXT_NUMBER_MAX), value);
	else
		sink_i128(sink, value);
}

static void write_title(struct sink *sink, const struct query *query, const char *key)
{
	vec_each(field, &query->fields) {
		size_t length = strcspn(key, TABLE_NEXT_CELL "\n");

		sink_text(sink, field == query->fields.items ? "" : " ");
		sink_styled(sink, STYLE_HEADING, field->label);
		sink_text(sink, "=");
		sink_bytes(sink, key, length);
		key += length + (key[length] == *TABLE_NEXT_CELL);
	}
	sink_text(sink, key + (!query->fields.count && *key));
	sink_text(sink, query->fields.count || *key ? "\n" : "");
}

static void write_statistics(struct sink *sink, const struct query *query,
			     const struct summary_row *row)
{
	static const unsigned percents[] = { 50, 90, 99 };

	sink_printf(sink, "count %llu  min ", (unsigned long long)row->count);
	write_value(sink, query, row->buckets.items[0].least);
	sink_text(sink, "  mean ");
	if (query->command == COMMAND_LATENCY || row->sum % row->count == 0)
		write_value(sink, query, row->sum / row->count);
	else
		sink_printf(sink, "%.2Lf", (long double)row->sum / row->count);
	for (size_t i = 0; i < LENGTH(percents); i++) {
		sink_printf(sink, "  p%u ", percents[i]);
		write_value(sink, query,
			    histogram_percentile(&row->buckets, row->count, percents[i]));
	}
	sink_text(sink, "  max ");
	write_value(sink, query, row->buckets.items[row->buckets.count - 1].most);
	if (query->command == COMMAND_LATENCY) {
		sink_text(sink, "  total ");
		write_value(sink, query, row->sum);
	}
	sink_text(sink, "\n");
}

// Returns its length.
static size_t write_range(struct sink *sink, const struct query *query, int group, int coarseness)
{
	size_t start = sink->cursor - sink->start;
	wide_int low, high;

	histogram_group_range(group, coarseness, &low, &high);
	write_value(sink, query, low);
	if (high != low) {
		sink_text(sink, " .. ");
		write_value(sink, query, high);
	}
	return sink->cursor - sink->start - start;
}

static size_t range_length(struct sink *sink, const struct query *query, int group, int coarseness)
{
	size_t length = write_range(sink, query, group, coarseness);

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
static void write_bars(struct sink *sink, const struct query *query, const histogram *buckets)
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
		size_t length = range_length(sink, query, group, coarseness);

		width = MAX(width, length);
	}
	for (int group = first; group <= last; group++) {
		if (!counts[group - first] && last - first >= BARS_MAX)
			continue;
		sink_text(sink, "  ");
		sink_pad(sink, write_range(sink, query, group, coarseness), width);
		write_bar(sink, counts[group - first], largest);
	}
	free(counts);
}

static void write_interval_heading(struct sink *sink, const struct summary_view *view)
{
	char clock[TIMESTAMP_MAX];
	time_t now = time(NULL);

	if (view->query->time_style == TIME_MONOTONIC)
		strftime(clock, sizeof clock, "%T", localtime(&now));
	else
		*timestamps_text(clock, view->timestamps, view->time_ns) = '\0';
	sink_printf(sink, "\n%s[%.*s]%s\n", sink_style_code(sink, STYLE_FAINT),
		    (int)strcspn(clock, " "), clock, sink_style_code(sink, STYLE_PLAIN));
}

static void write_summary(struct sink *sink, const struct summary_view *view)
{
	const struct query *query = view->query;

	if (query->interval_ns && query->command != COMMAND_TOP)
		write_interval_heading(sink, view);
	if (!query_has_histograms(query) && view->rows.count)
		table_write(sink, view, &(struct table_options){ .marked_column = -1 });
	for (size_t i = 0; query_has_histograms(query) && i < view->rows.count; i++) {
		sink_text(sink, i ? "\n" : "");
		write_title(sink, query, view->rows.items[i]->key);
		write_statistics(sink, query, view->rows.items[i]);
		write_bars(sink, query, &view->rows.items[i]->buckets);
		sink_end_record(sink);
	}
	if (view->rows.count < view->row_count)
		sink_printf(sink, "(%zu more)\n", view->row_count - view->rows.count);
}

const struct summary_format text_summary = { .key = write_key, .write = write_summary };
