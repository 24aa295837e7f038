// The first pass over a recording. It counts each probe's hits over time, and finds out which spans
// there are, how they nest, and which were slowest.
#pragma once

#include "common/index.h"
#include "page/samples.h"
#include "page/timeline.h"
#include "recording/recordings.h"

enum { SLOWEST_COUNT = 10, RELATED_KINDS_MAX = 1024 };

struct probe_rate {
	char *label;
	uint64_t count, columns[TIMELINE_COLUMNS_MAX];
};

// One span.
struct extent {
	uint64_t thread, start_ns, duration_ns;
};

// How the spans of another kind stand to those of one kind.
struct relation {
	uint64_t is_within : 1;
	uint64_t straddling_ns : 63; // the durations of those that began before one, and ended
				     // within it
};

// All spans of one name.
struct span_kind {
	char *pattern; // that names only these, such as "postgresql:lock-wait"
	char *name;    // as `span` gives it
	size_t index;  // in the order in which the kinds were found
	uint64_t count, total_ns;
	uint64_t outermost_ns;	    // in those that were within no other span
	VEC(struct extent) slowest; // the slowest first
	struct samples samples;
	struct relation relations[RELATED_KINDS_MAX]; // by the other's index
};

typedef VEC(struct span_kind *) kind_list;

struct survey {
	const struct recordings *recordings;
	struct timeline timeline;
	VEC(struct probe_rate *) probes; // after survey_finish, the most frequent first
	kind_list kinds;		 // after survey_finish, the largest total first

	struct index probes_by_label, kinds_by_pattern;
	struct probe_rate **probes_by_schema;
	struct span_kind **kinds_by_schema;
	struct recent_spans *threads;
};

void survey_init(struct survey *survey, const struct recordings *recordings);
// The hit_handlers of a trace of all probes, and of a flow of all spans. They can run at once.
void survey_take_hit(void *context, const struct hit *hit, size_t record_size);
void survey_take_span(void *context, const struct hit *hit, size_t record_size);
void survey_finish(struct survey *survey);
// The kind of a span of any replay, or NULL if the survey has seen none such.
const struct span_kind *survey_find_kind(const struct survey *survey, const struct schema *schema);
void survey_free(struct survey *survey);

static inline struct relation span_kind_relation(const struct span_kind *kind,
						 const struct span_kind *other)
{
	return other->index < RELATED_KINDS_MAX ? kind->relations[other->index]
						: (struct relation){ 0 };
}

static inline struct extent extent_of(const struct hit *hit)
{
	return (struct extent){ hit_thread(hit), hit->record->time_ns, hit->value };
}
