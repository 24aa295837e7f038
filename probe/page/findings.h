// The second pass over a recording, which gathers the answers to an outline's questions.
#pragma once

#include "output/call_paths.h"
#include "output/slowest.h"
#include "output/view.h"
#include "page/outline.h"

// A heat map has two rows for each power of two.
enum { HEAT_COARSENESS = BUCKET_BITS - 1, HEAT_ROWS = 128 };

// One of the slowest spans, with what has happened within it.
struct slow_example {
	const struct span_kind *kind;
	struct extent extent;
	void *record; // with its arguments; NULL until it has ended
	__int128 extras[EXTRAS_MAX];
	struct slowest inner; // the longest of the spans that start within it
	uint64_t inner_count;
};

struct section {
	const struct topic *topic;
	struct summary summary;
	uint64_t (*heat)[TIMELINE_COLUMNS_MAX]; // HEAT_ROWS of them
	struct slow_example examples[SLOWEST_COUNT];
};

// The questions are a latency for each topic, whose spans come with their keys, and then these.
enum findings_question {
	ASKS_FOR_TREES,	     // a flow of all spans, with their arguments
	ASKS_FOR_CALL_PATHS, // a flow of the flame graph's spans, with its keys
	ASKS_FOR_STACKS,     // a trace with stacks, only if there are any
};

// The questions are shared among so many replays, which run at once. The first two have the topics,
// and the others one question each.
enum { TOPIC_PASSES = 2, FINDINGS_PASSES = TOPIC_PASSES + ASKS_FOR_STACKS + 1 };

// What one of those replays works with. No two change the same part of the findings.
struct findings_pass {
	struct findings *findings;
	size_t first_question;
	question_list questions; // within those of the findings; they may be none
	struct schema_use *uses; // for each schema
};

struct findings {
	const struct survey *survey;
	const struct outline *outline;
	const question_list *questions;
	struct section sections[SECTIONS_MAX];
	struct call_paths call_paths;
	struct summary stacks;

	VEC(struct slow_example *) examples_by_column[TIMELINE_COLUMNS_MAX];
	struct findings_pass passes[FINDINGS_PASSES];
	// A call path's frames are made here, as spans with one text for a key.
	struct question frame_question;
	struct hit frame_hit;
	struct sink frame_text;
};

void findings_init(struct findings *findings, const struct survey *survey,
		   const struct outline *outline, const question_list *questions);
// A hit_handler, whose context is one of the passes.
void findings_take(void *context, const struct hit *hit, size_t record_size);
void findings_free(struct findings *findings);

// Its index among the questions.
static inline size_t findings_question(const struct outline *outline, enum findings_question which)
{
	return outline->topics.count + which;
}
