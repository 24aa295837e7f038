#include "output/summary_prometheus.h"

#include "common/prometheus.h"
#include "output/metric_names.h"
#include "output/view.h"
#include "target/gaps.h"

static void write_number(struct sink *sink, wide_int value, bool is_time)
{
	if (is_time)
		sink_printf(sink, "%.15Lg", (long double)value / 1e9L);
	else
		sink_i128(sink, value);
}

static void write_sample(struct sink *sink, const char *name, const char *labels, wide_int value,
			 bool is_time)
{
	prometheus_start_sample(sink, name, labels, NULL);
	write_number(sink, value, is_time);
	sink_text(sink, "\n");
}

void prometheus_write_seconds(struct sink *sink, const char *name, const char *labels, uint64_t ns)
{
	write_sample(sink, name, labels, ns, true);
}

static void write_bucket(struct sink *sink, const char *name, const struct series *series,
			 const char *bound, uint64_t count)
{
	prometheus_start_sample(sink, name, series->labels, bound);
	sink_u64(sink, count);
	sink_text(sink, "\n");
}

static void write_histograms(struct sink *sink, const struct series_set *set, const char *family)
{
	bool is_time = set->question->kind == QUESTION_LATENCY;
	size_t bound_count = series_bound_count(set->question);
	char *bucket_name = xasprintf("%s_bucket", family), *sum_name = xasprintf("%s_sum", family),
	     *count_name = xasprintf("%s_count", family);
	struct sink bounds[SERIES_BOUNDS_MAX];

	for (size_t i = 0; i < bound_count; i++) {
		sink_open_memory(&bounds[i]);
		write_number(&bounds[i], series_bound(set->question, i), is_time);
	}
	prometheus_family(sink, family, "histogram",
			  is_time ? "Time from START to END." : "Values of --of.");
	vec_each(each, &set->all) {
		const struct series *series = *each;
		uint64_t count = 0;

		if (series->is_hidden)
			continue;
		for (size_t i = 0; i < bound_count; i++) {
			count += series->buckets ? series->buckets[i] : 0;
			write_bucket(sink, bucket_name, series, sink_string(&bounds[i]), count);
		}
		write_bucket(sink, bucket_name, series, "+Inf", series->count);
		write_sample(sink, sum_name, series->labels, series->sum, is_time);
		prometheus_sample(sink, count_name, series->labels, series->count);
	}
	for (size_t i = 0; i < bound_count; i++)
		sink_discard(&bounds[i]);
	free(bucket_name);
	free(sum_name);
	free(count_name);
}

static struct amounts amounts_of(const struct series *series)
{
	return (struct amounts){ series->sum, series->extras };
}

static void write_sums(struct sink *sink, const struct series_set *set, size_t index)
{
	char *family = metric_sum_family(set->question, index);

	prometheus_family(sink, family, "gauge", "Total of --sum, which may fall.");
	vec_each(series, &set->all)
		if (!(*series)->is_hidden)
			write_sample(sink, family, (*series)->labels,
				     extras_sum(amounts_of(*series), index), false);
	free(family);
}

static void write_self(struct sink *sink, const struct series_set *set)
{
	char *family = metric_span_family(set->question, METRIC_SELF);

	if (!family)
		return;
	prometheus_family(sink, family, "counter",
			  "Time in the spans, without those nested in them.");
	vec_each(series, &set->all)
		if (!(*series)->is_hidden)
			write_sample(sink, family, (*series)->labels,
				     extras_self(amounts_of(*series)), true);
	free(family);
}

static void write_parts(struct sink *sink, const struct series_set *set, enum span_metric metric)
{
	const struct question *question = set->question;
	char *family = metric_span_family(question, metric);
	bool is_time = metric == METRIC_PART_TIME;
	size_t count = is_time ? extras_part_count(question) : question->part_count;
	struct sink labels;

	if (!family)
		return;
	prometheus_family(sink, family, "counter",
			  is_time ? "Time in each part of --breakdown."
				  : "Spans of each part of --breakdown.");
	sink_open_memory(&labels);
	vec_each(series, &set->all) {
		struct amounts amounts = amounts_of(*series);

		for (size_t i = 0; !(*series)->is_hidden && i < count; i++) {
			sink_clear(&labels);
			sink_text(&labels, (*series)->labels);
			prometheus_label(&labels, "part", extras_part_name(question, i));
			write_sample(sink, family, sink_string(&labels),
				     is_time ? extras_part_time(question, amounts, i)
					     : extras_part_spans(amounts, i),
				     is_time);
		}
	}
	sink_discard(&labels);
	free(family);
}

static void write_question(struct sink *sink, const struct series_set *set)
{
	const struct question *question = set->question;
	char *family = metric_family(question);

	if (metric_is_histogram(question)) {
		write_histograms(sink, set, family);
	} else {
		prometheus_family(sink, family, "counter",
				  question->over_ns ? "Spans that took at least the time of --over."
						    : "Hits that passed the filter.");
		vec_each(series, &set->all)
			if (!(*series)->is_hidden)
				prometheus_sample(sink, family, (*series)->labels,
						  (*series)->count);
	}
	free(family);
	for (size_t i = 0; i < metric_sum_count(question); i++)
		write_sums(sink, set, i);
	write_self(sink, set);
	write_parts(sink, set, METRIC_PART_TIME);
	write_parts(sink, set, METRIC_PART_SPANS);
}

// A gap may have cost any question hits. With its label, the files of several runs stay apart.
void prometheus_write_series(struct sink *sink, const struct series_set *sets, size_t count,
			     const struct gaps *gaps)
{
	for (size_t i = 0; i < count; i++)
		write_question(sink, &sets[i]);
	prometheus_family(sink, METRIC_LOST, "counter", "Hits that could not be recorded.");
	for (size_t i = 0; i < count; i++)
		prometheus_sample(sink, METRIC_LOST, sets[i].own_label, sets[i].lost);
	prometheus_family(sink, METRIC_GAPS, "counter",
			  "Times that probes could not fire in a process.");
	for (size_t i = 0; i < count; i++)
		prometheus_sample(sink, METRIC_GAPS, sets[i].own_label, gaps->known_count);
	prometheus_family(sink, METRIC_GAP_SECONDS, "counter",
			  "How long the gaps that have ended lasted.");
	for (size_t i = 0; i < count; i++)
		prometheus_write_seconds(sink, METRIC_GAP_SECONDS, sets[i].own_label,
					 gaps->total_ns);
}

void prometheus_write_views(struct sink *sink, const struct views *views)
{
	struct series_set *sets = xcalloc(views->count, sizeof *sets);

	for (size_t i = 0; i < views->count; i++) {
		const struct view *view = &views->items[i];
		struct series_set *set = &sets[i];

		series_set_init(set, view->question);
		set->lost = totals_lost(&view->totals);
		if (question_streams(view->question))
			series_add(set, series_for_rest(set), view->keyless);
		vec_each(row, &view->rows)
			series_add(set, series_for(set, &(*row)->key), *row);
	}
	prometheus_write_series(sink, sets, views->count, views->gaps);
	sink_end_record(sink);
	for (size_t i = 0; i < views->count; i++)
		series_set_free(&sets[i]);
	free(sets);
}
