#include "page/survey.h"

#include "query/function_name.h"
#include "query/pattern.h"

#include <string.h>

// Threads share these slots, as any one span tells how its kind nests.
enum { THREAD_SLOTS = 1021 };

// The last span of each kind in a thread, from the latest end to the earliest.
struct recent_spans {
	uint64_t thread;
	size_t count;
	struct recent_span {
		size_t kind; // its index
		uint64_t start_ns, end_ns;
	} spans[RELATED_KINDS_MAX];
};

void survey_init(struct survey *survey, const struct recordings *recordings)
{
	*survey = (struct survey){
		.recordings = recordings,
		.timeline = timeline_make(recordings->from_ns, recordings->to_ns),
		.probes_by_schema = xcalloc(SCHEMAS_MAX, sizeof(struct probe_rate *)),
		.kinds_by_schema = xcalloc(SCHEMAS_MAX, sizeof(struct span_kind *)),
		.threads = xcalloc(THREAD_SLOTS, sizeof *survey->threads)
	};
}

static bool has_label(const void *probe, const void *label)
{
	return !strcmp(((const struct probe_rate *)probe)->label, label);
}

static struct probe_rate *probe_for(struct survey *survey, const char *label)
{
	uint64_t hash = index_hash(label, strlen(label));
	struct index_entry *entry = index_find(&survey->probes_by_label, hash, has_label, label);
	struct probe_rate *probe = entry->item;

	if (probe)
		return probe;
	probe = xcalloc(1, sizeof *probe);
	probe->label = xstrdup(label);
	index_fill(&survey->probes_by_label, entry, hash, probe);
	return *vec_push(&survey->probes, probe);
}

static enum source_kind source_of(const struct recordings *recordings, const struct schema *schema)
{
	vec_each(file, &recordings->files)
		vec_each(site, &(*file)->contents.sites)
			if (!strcmp((*site)->provider, schema->provider) &&
			    !strcmp((*site)->name, schema->name))
				return (*site)->source;
	return SOURCE_USDT;
}

// Escapes what a list of spans would take for a glob, a separator or a signature. The brackets of
// an operator's name need not be balanced.
static char *pattern_of_function(const char *span)
{
	size_t length = strlen(span);
	bool is_odd = strstr(span, "operator") || span[length - 1] == ')';
	char *pattern = xcalloc(2 * length + 1, 1), *out = stpcpy(pattern, FUNCTION_PROVIDER ":");

	for (const char *at = span + (out - pattern); *at; at++) {
		if (*at == ')' && !at[1]) {
			*out++ = '?';
			break;
		}
		if (strchr(is_odd ? "*?[]\\<>()," : "*?[]\\", *at) ||
		    (*at == '.' && at[-1] == '.') || (*at == ':' && at[-1] != ':' && at[1] != ':'))
			*out++ = '\\';
		*out++ = *at;
	}
	return pattern;
}

static char *pattern_of(const struct survey *survey, const struct schema *schema)
{
	if (function_is_meant(schema->span))
		return pattern_of_function(schema->span);
	if (!strncmp(schema->span, "syscall:", strlen("syscall:")))
		return xstrdup(schema->span);
	return pattern_spell(schema->provider, schema->span, source_of(survey->recordings, schema));
}

static bool has_pattern(const void *kind, const void *pattern)
{
	return !strcmp(((const struct span_kind *)kind)->pattern, pattern);
}

static struct span_kind *kind_for(struct survey *survey, const struct schema *schema)
{
	char *pattern = pattern_of(survey, schema);
	uint64_t hash = index_hash(pattern, strlen(pattern));
	struct index_entry *entry =
		index_find(&survey->kinds_by_pattern, hash, has_pattern, pattern);
	struct span_kind *kind = entry->item;

	if (kind) {
		free(pattern);
		return kind;
	}
	kind = xcalloc(1, sizeof *kind);
	kind->pattern = pattern;
	kind->name = xstrdup(schema->span);
	kind->index = survey->kinds.count;
	index_fill(&survey->kinds_by_pattern, entry, hash, kind);
	return *vec_push(&survey->kinds, kind);
}

const struct span_kind *survey_find_kind(const struct survey *survey, const struct schema *schema)
{
	char *pattern = pattern_of(survey, schema);
	const struct span_kind *kind =
		index_get(&survey->kinds_by_pattern, index_hash(pattern, strlen(pattern)),
			  has_pattern, pattern);

	free(pattern);
	return kind;
}

static void note_if_slow(struct span_kind *kind, struct extent span)
{
	size_t place = kind->slowest.count;

	if (place < SLOWEST_COUNT)
		vec_push(&kind->slowest, span);
	else if (span.duration_ns <= kind->slowest.items[--place].duration_ns)
		return;
	for (; place && kind->slowest.items[place - 1].duration_ns < span.duration_ns; place--)
		kind->slowest.items[place] = kind->slowest.items[place - 1];
	kind->slowest.items[place] = span;
}

// Spans come as they end, so those that have ended within this one are at the front.
static void note_relations(const struct recent_spans *recent, struct span_kind *kind,
			   uint64_t start_ns)
{
	for (const struct recent_span *other = recent->spans;
	     other < recent->spans + recent->count && other->end_ns > start_ns; other++) {
		if (other->start_ns >= start_ns)
			kind->relations[other->kind].is_within = true;
		else
			kind->relations[other->kind].straddling_ns +=
				other->end_ns - other->start_ns;
	}
}

static void move_to_front(struct recent_spans *recent, struct recent_span span)
{
	for (size_t i = 0, kind = span.kind; i < recent->count; i++) {
		struct recent_span displaced = recent->spans[i];

		recent->spans[i] = span;
		if ((span = displaced).kind == kind)
			return;
	}
	recent->spans[recent->count++] = span;
}

static void take_span(struct survey *survey, struct span_kind *kind, const struct hit *hit)
{
	struct extent span = extent_of(hit);
	struct recent_spans *recent = &survey->threads[span.thread % THREAD_SLOTS];

	kind->count++;
	kind->total_ns += span.duration_ns;
	if (!(uint32_t)hit->extras[EXTRA_DEPTH])
		kind->outermost_ns += span.duration_ns;
	note_if_slow(kind, span);
	samples_offer(&kind->samples, hit);
	if (recent->thread != span.thread) {
		recent->thread = span.thread;
		recent->count = 0;
	}
	note_relations(recent, kind, span.start_ns);
	if (kind->index < RELATED_KINDS_MAX)
		move_to_front(recent, (struct recent_span){ kind->index, span.start_ns,
							    span.start_ns + span.duration_ns });
}

void survey_take_span(void *context, const struct hit *hit, size_t record_size)
{
	struct survey *survey = context;
	struct span_kind **known = &survey->kinds_by_schema[hit->schema->id];

	(void)record_size;
	take_span(survey, *known = *known ?: kind_for(survey, hit->schema), hit);
}

void survey_take_hit(void *context, const struct hit *hit, size_t record_size)
{
	struct survey *survey = context;
	struct probe_rate **known = &survey->probes_by_schema[hit->schema->id];
	struct probe_rate *probe = *known = *known ?: probe_for(survey, hit->schema->label);

	(void)record_size;
	probe->count++;
	probe->columns[timeline_column(&survey->timeline, hit->record->time_ns)]++;
}

static int most_frequent_first(const void *left, const void *right)
{
	const struct probe_rate *a = *(struct probe_rate *const *)left,
				*b = *(struct probe_rate *const *)right;

	return COMPARE(b->count, a->count) ?: strcmp(a->label, b->label);
}

static int largest_total_first(const void *left, const void *right)
{
	const struct span_kind *a = *(struct span_kind *const *)left,
			       *b = *(struct span_kind *const *)right;

	return COMPARE(b->total_ns, a->total_ns) ?: strcmp(a->pattern, b->pattern);
}

void survey_finish(struct survey *survey)
{
	if (survey->probes.count)
		qsort(survey->probes.items, survey->probes.count, sizeof(struct probe_rate *),
		      most_frequent_first);
	if (survey->kinds.count)
		qsort(survey->kinds.items, survey->kinds.count, sizeof(struct span_kind *),
		      largest_total_first);
}

void survey_free(struct survey *survey)
{
	vec_each(probe, &survey->probes) {
		free((*probe)->label);
		free(*probe);
	}
	vec_each(kind, &survey->kinds) {
		free((*kind)->pattern);
		free((*kind)->name);
		vec_free(&(*kind)->slowest);
		samples_free(&(*kind)->samples);
		free(*kind);
	}
	vec_free(&survey->probes);
	vec_free(&survey->kinds);
	free(survey->probes_by_label.entries);
	free(survey->kinds_by_pattern.entries);
	free(survey->probes_by_schema);
	free(survey->kinds_by_schema);
	free(survey->threads);
}
