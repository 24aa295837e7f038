#include "output/series.h"

#include "common/prometheus.h"
#include "output/metric_names.h"
#include "output/values.h"
#include "plan/features.h"

#define REST_LABEL "(other)"

// Times go from 1 microsecond to 2 minutes, and other values from 0 to 2^40.
enum { FIRST_TIME_GROUP = 10, TIME_BOUNDS = 28 };

static int first_group(const struct question *question)
{
	return question->kind == QUESTION_LATENCY ? FIRST_TIME_GROUP : 0;
}

size_t series_bound_count(const struct question *question)
{
	if (!metric_is_histogram(question))
		return 0;
	return question->kind == QUESTION_LATENCY ? TIME_BOUNDS : SERIES_BOUNDS_MAX;
}

size_t series_sample_count(const struct question *question)
{
	size_t bounds = series_bound_count(question);

	// A histogram also has +Inf, a sum and a count.
	return (bounds ? bounds + 3 : 1) + metric_sum_count(question) + metric_has_self(question) +
	       extras_part_count(question) + question->part_count;
}

wide_int series_bound(const struct question *question, size_t index)
{
	wide_int low, high;

	histogram_group_range(first_group(question) + (int)index, BUCKET_BITS, &low, &high);
	return high;
}

// How the user has named the pattern's probe or span; NULL if it is not measured or is named
// already.
static const char *typed_name(const struct question *question, size_t index)
{
	const struct pattern *pattern = &question->patterns.items[index];
	const struct span_spec *span;

	if (pattern->role == ROLE_HIT)
		return pattern->text;
	span = &question->spans.items[pattern->span_index];
	if (span->use != USE_MEASURED)
		return NULL;
	if (span->form == FORM_TWO_PROBES || span->form == FORM_ONE_PROBE)
		return pattern->text;
	return index == span->first_pattern ? span->text : NULL;
}

// The label "probes" lets the files of several runs stand side by side.
static void write_own_label(struct sink *labels, const struct question *question)
{
	if (question->name) {
		prometheus_label(labels, "question", question->name);
		return;
	}
	prometheus_start_label(labels, "probes");
	for (size_t i = 0; i < question->patterns.count; i++) {
		const char *name = typed_name(question, i);

		if (!name)
			continue;
		sink_text(labels, i ? " " : "");
		sink_escaped(labels, name, strcspn(name, "("), ESCAPE_LABEL);
	}
	prometheus_end_label(labels);
}

static bool has_stack_label(const struct question *question)
{
	return question->has_stack && !question_streams(question);
}

void series_set_init(struct series_set *set, const struct question *question)
{
	*set = (struct series_set){ .question = question,
				    .extra_count = features_extra_count(question) };
	sink_open_memory(&set->labels);
	write_own_label(&set->labels, question);
	set->own_label = xstrdup(sink_string(&set->labels));
	for (size_t i = 0; !question_streams(question) && i < question->fields.count; i++)
		vec_push(&set->label_names, metric_label_name(question, i));
	// A series that starts at 0 lets rate() see its first hits.
	if (!set->label_names.count && !has_stack_label(question))
		series_for_rest(set);
}

static void write_key_value(struct sink *labels, const struct tuple *key, size_t index)
{
	sink_datum(labels, &key->data[index], ESCAPE_LABEL);
	if (key->data[index].is_cut)
		text_mark_cut(labels, key);
}

static void write_frames(struct sink *labels, const struct stack *stack)
{
	for (size_t i = 0; stack && i < stack->depth; i++) {
		sink_text(labels, i ? ";" : "");
		sink_escaped(labels, stack->frames[i], strlen(stack->frames[i]), ESCAPE_LABEL);
	}
}

// With no key, the labels of the rest.
static void write_labels(struct series_set *set, const struct tuple *key)
{
	struct sink *labels = &set->labels;

	sink_clear(labels);
	sink_text(labels, set->question->name ? "" : set->own_label);
	for (size_t i = 0; i < set->label_names.count; i++) {
		prometheus_start_label(labels, set->label_names.items[i]);
		if (key)
			write_key_value(labels, key, i);
		else
			sink_text(labels, REST_LABEL);
		prometheus_end_label(labels);
	}
	if (!has_stack_label(set->question))
		return;
	prometheus_start_label(labels, "stack");
	if (key)
		write_frames(labels, key->stack);
	else
		sink_text(labels, REST_LABEL);
	prometheus_end_label(labels);
}

static bool has_labels(const void *series, const void *labels)
{
	return strcmp(((const struct series *)series)->labels, labels) == 0;
}

struct series *series_for(struct series_set *set, const struct tuple *key)
{
	struct index_entry *entry;
	struct series *series;
	const char *labels;
	size_t length;
	uint64_t hash;

	write_labels(set, key);
	labels = sink_string(&set->labels);
	length = set->labels.cursor - labels;
	hash = index_hash(labels, length);
	entry = index_find(&set->index, hash, has_labels, labels);
	if (entry->item)
		return entry->item;
	series = xcalloc(1, sizeof *series + length + 1);
	series->is_hidden = true;
	series->length = length;
	memcpy(series->labels, labels, length);
	index_fill(&set->index, entry, hash, series);
	return *vec_push(&set->all, series);
}

struct series *series_for_rest(struct series_set *set)
{
	set->rest = set->rest ?: series_for(set, NULL);
	set->rest->is_hidden = false;
	set->rest->is_permanent = true;
	return set->rest;
}

void series_add(const struct series_set *set, struct series *series, const struct summary_row *row)
{
	size_t bounds = series_bound_count(set->question);

	series->is_hidden = false;
	series->has_news = true;
	series->count += row->count;
	series->sum += row->sum;
	if (row->extras && !series->extras)
		series->extras = xcalloc(set->extra_count, sizeof *series->extras);
	for (size_t i = 0; row->extras && i < set->extra_count; i++)
		series->extras[i] += row->extras[i];
	if (bounds && !series->buckets)
		series->buckets = xcalloc(bounds, sizeof *series->buckets);
	vec_each(bucket, &row->buckets) {
		int group = histogram_group(bucket->index, BUCKET_BITS);
		size_t index = MAX(group - first_group(set->question), 0);

		if (index < bounds)
			series->buckets[index] += bucket->count;
	}
}

static bool keep_unless_dropped(void *item, const void *context)
{
	struct series *series = item;

	(void)context;
	if (!series->is_dropped)
		return true;
	free(series->buckets);
	free(series->extras);
	free(series);
	return false;
}

void series_filter(struct series_set *set, bool (*keep)(struct series *series, void *context),
		   void *context)
{
	size_t kept = 0;

	vec_each(series, &set->all) {
		(*series)->is_dropped = !keep || !keep(*series, context);
		if (!(*series)->is_dropped)
			set->all.items[kept++] = *series;
	}
	if (kept < set->all.count)
		index_filter(&set->index, keep_unless_dropped, NULL);
	set->all.count = kept;
}

void series_set_free(struct series_set *set)
{
	series_filter(set, NULL, NULL);
	vec_free(&set->all);
	vec_each(name, &set->label_names)
		free(*name);
	vec_free(&set->label_names);
	free(set->own_label);
	sink_discard(&set->labels);
}
