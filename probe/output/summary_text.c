// Summaries for people: a table of counts, or bars for each histogram.
#include "common/clock.h"
#include "output/summary.h"
#include "output/table.h"

enum { BAR_WIDTH = 40, BARS_MAX = 24, RANGE_WIDTH = 22 };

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
		sink_escaped(sink, field->label, strlen(field->label), ESCAPE_BARE);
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

static void write_bar(struct sink *sink, const struct query *query, int group, int coarseness,
		      uint64_t count, uint64_t largest)
{
	size_t start = sink->cursor - sink->start;
	int length = (int)(((wide_int)count * BAR_WIDTH + largest - 1) / largest);
	wide_int low, high;

	histogram_group_range(group, coarseness, &low, &high);
	sink_text(sink, "  ");
	write_value(sink, query, low);
	if (high != low) {
		sink_text(sink, " .. ");
		write_value(sink, query, high);
	}
	sink_printf(sink, "%*s %10llu |%-*.*s|\n",
		    MAX(RANGE_WIDTH + 2 - (int)(sink->cursor - sink->start - start), 0), "",
		    (unsigned long long)count, BAR_WIDTH, length,
		    "########################################");
}

// The bars are as fine as fits on a screen. Of powers of two, the empty ones are left out if need
// be.
static void write_bars(struct sink *sink, const struct query *query, const histogram *buckets)
{
	int coarseness = -1, first, last;
	uint64_t *counts, largest = 1;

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
	for (int group = first; group <= last; group++)
		if (counts[group - first] || last - first < BARS_MAX)
			write_bar(sink, query, group, coarseness, counts[group - first], largest);
	free(counts);
}

static void write_summary(struct sink *sink, const struct summary_view *view)
{
	const struct query *query = view->query;
	time_t now = time(NULL);
	char clock[16];

	if (query->interval_ns && query->command != COMMAND_TOP) {
		strftime(clock, sizeof clock, "%T", localtime(&now));
		sink_printf(sink, "\n[%s]\n", clock);
	}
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
