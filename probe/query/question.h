// One thing that the user asks: which probes, and what to make of their hits. It says nothing of
// the target or the output, and does not change once it is parsed.
#pragma once

#include "query/expression.h"
#include "query/pattern.h"

enum question_kind { QUESTION_TRACE, QUESTION_COUNT, QUESTION_HIST, QUESTION_LATENCY };

// What rows are sorted by: numbers from the largest, and keys from the smallest. The default is the
// total where there is a value, and else the count.
enum row_order {
	SORT_DEFAULT,
	SORT_COUNT,
	SORT_TOTAL,
	SORT_SELF,
	SORT_MEAN,
	SORT_P99,
	SORT_MAX,
	SORT_KEY
};
// What a question does with a span.
enum span_use {
	USE_MEASURED, // by latency or flow
	USE_PART,     // of --breakdown
	USE_CONTEXT,  // of --during
};

// One SPAN as the user has written it. Its probes are among the question's patterns.
struct span_spec {
	char *text;
	enum span_use use;
	uint8_t part; // its number among those of --breakdown
	size_t first_pattern;
	enum span_form {
		FORM_NAME,
		FORM_SYSCALL,
		FORM_FUNCTION,
		FORM_TWO_PROBES,
		FORM_ONE_PROBE
	} form;
	char *probe_texts[2]; // that its patterns point to; or NULL
};

// Whether its text names a probe too.
static inline bool span_may_be_probe(const struct span_spec *span)
{
	return span->form == FORM_NAME || span->form == FORM_FUNCTION;
}

struct question {
	// Both are NULL for the one question of a command line.
	const char *name;
	const char *origin; // FILE:LINE, for messages

	enum question_kind kind;
	VEC(struct pattern) patterns; // its probes, and those of its spans
	VEC(struct span_spec) spans;
	bool is_start_and_end; // its span was given as two operands, and has one histogram whatever
			       // globs match
	bool is_flow;	       // a latency whose spans make trees
	bool has_call_paths;   // each row is a path of nested spans, with their self time
	bool shows_end_arguments; // beside those of START, if there are no fields
	uint8_t part_count;	  // of --breakdown, without cpu
	bool has_cpu_parts, has_context;
	bool is_recorded; // a trace for `record`, which takes each probe of its spans as a plain
			  // one
	const signature_list *signatures; // from --sig; questions may share them
	bool is_raw, has_stack, has_lines;
	bool has_sleeps; // --stack with --breakdown cpu; only a recording then has other stacks too

	struct expression filter, value, pair_key; // each absent if it has no root
	expression_list more_sums;		   // those after `value`
	expression_list fields;			   // --print, or --by
	uint32_t string_max, keys_max;

	enum row_order sort;
	bool has_bars;
	uint64_t limit, top, slowest;
	bool has_over;
	uint64_t over_ns;
};

// The handler and the records know a question by its index here.
typedef VEC(struct question) question_list;

// Whether hits or spans come out one by one, and not as a summary.
static inline bool question_streams(const struct question *question)
{
	return !question->has_call_paths &&
	       (question->kind == QUESTION_TRACE || question->is_flow || question->has_over ||
		question->slowest);
}

static inline bool question_has_stacks(const struct question *question)
{
	return question->has_stack || question->has_sleeps;
}

static inline bool question_has_histograms(const struct question *question)
{
	return question->kind == QUESTION_HIST ||
	       (question->kind == QUESTION_LATENCY && !question_streams(question));
}

// Whether a record ends with a value: a sum's term, a histogram's sample or a span's duration.
static inline bool question_has_value(const struct question *question)
{
	return question->value.root || question->kind == QUESTION_LATENCY;
}

// Whether the question's rows have what this order compares.
bool question_can_sort_by(const struct question *question, enum row_order order);
// Never SORT_DEFAULT. An order that run has passed to a question that it does not fit is ignored.
enum row_order question_row_order(const struct question *question);
bool question_uses_source(const struct question *question, enum source_kind source);
bool questions_use_source(const question_list *questions, enum source_kind source);
// Whether any of their probes is in a program or a library.
bool questions_use_files(const question_list *questions);
bool questions_follow_unwinding(const question_list *questions);
// Whether the pattern belongs to a span like func:NAME.
bool pattern_is_of_call(const struct question *question, const struct pattern *pattern);
bool question_measures_calls(const struct question *question);
// Whether it shows the result of sym().
bool question_has_symbols(const struct question *question);
// Whether any has stacks or symbols, for which the mappings of processes must be followed.
bool questions_need_unwinder(const question_list *questions);
// All questions share the sleeps of a thread, and so their stacks.
bool questions_want_lines_in_sleeps(const question_list *questions);
// The pattern by which the question names this probe, or NULL.
const struct pattern *question_pattern_for(const struct question *question, enum source_kind source,
					   const char *provider, const char *name);
