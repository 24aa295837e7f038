// Rows as JSON, one a line.
#include "output/sleep_details.h"
#include "output/view.h"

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

static void write_sums(struct sink *sink, const struct question *question, struct amounts amounts)
{
	for (size_t i = 0; i <= question->more_sums.count; i++) {
		sink_text(sink, i ? "," : ",\"sums\":{");
		sink_json_string(sink, extras_sum_label(question, i));
		write_member(sink, ":", extras_sum(amounts, i));
	}
	sink_text(sink, "}");
}

static void write_row(struct sink *sink, const struct views *views, const struct question *question,
		      const struct summary_row *row)
{
	sink_text(sink, "{\"type\":\"row\"");
	json_question(sink, question);
	sink_text(sink, ",\"key\":{");
	json_members(sink, &row->key);
	sink_text(sink, "}");
	json_truncated(sink, &row->key);
	write_member(sink, ",\"count\":", row->count);
	if (question_has_value(question))
		write_member(sink, ",\"sum\":", row->sum);
	if (question->more_sums.count)
		write_sums(sink, question, row_amounts(row));
	if (question->kind == QUESTION_LATENCY)
		write_member(sink, ",\"self\":", extras_self(row_amounts(row)));
	if (question_has_histograms(question))
		write_histogram(sink, row);
	extras_write_json_parts(sink, question, row_amounts(row));
	if (question->has_sleeps)
		sleep_details_json(sink, sleep_sums_get(row->sleeps));
	if (views->options->interval_ns) {
		sink_text(sink, ",\"time_ns\":");
		sink->cursor = timestamps_json(sink_reserve(sink, TIMESTAMP_MAX), views->timestamps,
					       views->time_ns);
	}
	sink_text(sink, "}\n");
	sink_end_record(sink);
}

void json_write_views(struct sink *sink, const struct views *views)
{
	vec_each(view, views)
		vec_each(row, &view->rows)
			write_row(sink, views, view->question, *row);
}
