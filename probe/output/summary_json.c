#include "output/summary.h"

static void write_key(struct sink *sink, const struct query *query, const struct hit *hit)
{
	(void)query;
	sink_text(sink, "\"key\":{");
	json_members(sink, hit);
	sink_text(sink, "}");
	json_truncated(sink, hit);
}

static void write_member(struct sink *sink, const char *name, wide_int value)
{
	sink_text(sink, name);
	sink_i128(sink, value);
}

static void write_histogram(struct sink *sink, const struct summary_row *row)
{
	write_member(sink, ",\"min\":", row->buckets.items[0].least);
	write_member(sink, ",\"max\":", row->buckets.items[row->buckets.count - 1].most);
	if (row->sum % row->count)
		sink_printf(sink, ",\"mean\":%.17Lg", (long double)row->sum / row->count);
	else
		write_member(sink, ",\"mean\":", row->sum / row->count);
	write_member(sink, ",\"p50\":", histogram_percentile(&row->buckets, row->count, 50));
	write_member(sink, ",\"p90\":", histogram_percentile(&row->buckets, row->count, 90));
	write_member(sink, ",\"p99\":", histogram_percentile(&row->buckets, row->count, 99));
	sink_text(sink, ",\"buckets\":[");
	vec_each(bucket, &row->buckets) {
		wide_int low, high;

		histogram_group_range(bucket->index, 0, &low, &high);
		write_member(sink, bucket == row->buckets.items ? "{\"low\":" : ",{\"low\":", low);
		write_member(sink, ",\"high\":", high);
		write_member(sink, ",\"count\":", bucket->count);
		sink_text(sink, "}");
	}
	sink_text(sink, "]");
}

static void write_summary(struct sink *sink, const struct summary_view *view)
{
	vec_each(row, &view->rows) {
		sink_text(sink, "{\"type\":\"row\",");
		sink_text(sink, (*row)->key);
		write_member(sink, ",\"count\":", (*row)->count);
		if (query_has_value(view->query))
			write_member(sink, ",\"sum\":", (*row)->sum);
		if (query_has_histograms(view->query))
			write_histogram(sink, *row);
		if (view->query->interval_ns) {
			sink_text(sink, ",\"time_ns\":");
			sink->cursor = timestamps_json(sink_reserve(sink, TIMESTAMP_MAX),
						       view->timestamps, view->time_ns);
		}
		sink_text(sink, "}\n");
		sink_end_record(sink);
	}
}

const struct summary_format json_summary = { .key = write_key, .write = write_summary };
