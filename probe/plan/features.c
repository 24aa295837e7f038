#include "plan/features.h"

#include "query/span.h"
#include "query/stages.h"
#include "source/source.h"

#include <string.h>

size_t features_most_fields(const struct question *question)
{
	size_t most = 0;

	if ((question->fields.count && !question->is_recorded) || !question_streams(question))
		return question->fields.count;
	vec_each(pattern, &question->patterns)
		most = MAX(most, source_of(pattern->source)->arguments_max);
	return most * (1 + question->shows_end_arguments) + question->fields.count;
}

static enum span_use use_of(const struct question *question, const struct pattern *pattern)
{
	return pattern->role == ROLE_HIT ? USE_MEASURED
					 : question->spans.items[pattern->span_index].use;
}

static bool is_own(const struct question *question, const struct pattern *pattern)
{
	return use_of(question, pattern) == USE_MEASURED;
}

static bool is_all_in_process(const struct question *question)
{
	vec_each(pattern, &question->patterns)
		if (is_own(question, pattern) && !source_of(pattern->source)->is_in_process)
			return false;
	return true;
}

// The most that `measure` gives for any of the question's expressions.
static size_t most_in_any(const struct question *question, size_t (*measure)(const struct node *))
{
	const struct node *others[] = { question->filter.root, question->value.root,
					question->pair_key.root };
	size_t most = 0;

	vec_each(field, &question->fields)
		most = MAX(most, measure(field->root));
	vec_each(sum, &question->more_sums)
		most = MAX(most, measure(sum->root));
	for (size_t i = 0; i < LENGTH(others); i++)
		most = MAX(most, measure(others[i]));
	return most;
}

size_t features_compared_texts(const struct question *question)
{
	return most_in_any(question, expression_compared_texts);
}

static size_t calls_shape(const struct node *root)
{
	return expression_calls(root, FUNCTION_SHAPE);
}

// Whether it keeps track of which spans of a thread are within which.
static bool follows_nesting(const struct question *question)
{
	return question->kind == QUESTION_LATENCY && !question->pair_key.root &&
	       (!question_streams(question) || question->is_flow || question->part_count ||
		question->has_cpu_parts);
}

uint8_t features_extra_count(const struct question *question)
{
	return follows_nesting(question) ? EXTRA_FIRST_PART + 2U * question->part_count
					 : question->more_sums.count;
}

// Whether a site can have more than one plan of this question.
static bool may_share_sites(const struct question *question)
{
	// Functions share code, and their sites may be those of other probes.
	if (question_uses_source(question, SOURCE_FUNCTION) &&
	    (question->patterns.count > 1 || question->patterns.items->is_return ||
	     strpbrk(question->patterns.items->name, "*?[")))
		return true;
	if (question->is_recorded)
		return false;
	return question->spans.count > 1 || question->has_context ||
	       (question->spans.count &&
		(question->spans.items->form == FORM_ONE_PROBE || question->patterns.count > 2));
}

// With one stem and no parts, that stem's own stack of STARTs tells all.
static bool needs_depth(const struct question *question)
{
	return question->part_count || question->is_flow || question->has_call_paths ||
	       spans_have_many_names(question) || question_measures_calls(question);
}

static bool has_struct_pointer(const struct signature *signature)
{
	for (size_t i = 0; i < signature->count; i++) {
		const struct type *type = signature->parameters[i].type;

		if (type->kind == TYPE_POINTER && type->target->kind == TYPE_STRUCT)
			return true;
	}
	return false;
}

// Such an argument is shown by what it points to, which for a socket address takes branches.
static bool declares_struct_pointer(const struct question *question)
{
	vec_each(pattern, &question->patterns)
		if (pattern->has_signature && has_struct_pointer(&pattern->signature))
			return true;
	for (size_t i = 0; question->signatures && i < question->signatures->count; i++)
		if (has_struct_pointer(&question->signatures->items[i]))
			return true;
	return false;
}

uint32_t features_of_own_plans(const struct question *question, const struct stages *stages)
{
	bool streams = question_streams(question), has_pair_key = question->pair_key.root;
	bool shows_end = question->shows_end_arguments && streams && !question->fields.count;
	const struct {
		enum feature feature;
		bool is_needed;
	} needs[] = {
		{ FEATURE_STREAM, streams || question->has_call_paths },
		{ FEATURE_KEY, !streams },
		{ FEATURE_VALUE, question_has_value(question) },
		{ FEATURE_HISTOGRAM, question_has_histograms(question) },
		{ FEATURE_STACK, question->has_stack },
		{ FEATURE_LIMIT, question->limit },
		{ FEATURE_PAIR_IN_THREAD, question->kind == QUESTION_LATENCY && !has_pair_key },
		{ FEATURE_PAIR_BY_KEY, has_pair_key },
		// An id or a pointer means something only in its own process, unlike the kernel's.
		{ FEATURE_PAIR_KEY_IN_PROCESS, is_all_in_process(question) },
		{ FEATURE_EXPRESSIONS, question->filter.root || question->value.root ||
					       has_pair_key || question->fields.count ||
					       (streams && !question->is_recorded &&
						declares_struct_pointer(question)) },
		{ FEATURE_COMPARE_TEXTS, features_compared_texts(question) },
		{ FEATURE_SHAPE, most_in_any(question, calls_shape) },
		{ FEATURE_SYMBOLS, question_has_symbols(question) },
		{ FEATURE_GUESS, !question->is_raw && features_most_fields(question) },
		{ FEATURE_SPAN_EXTRAS, follows_nesting(question) },
		{ FEATURE_MORE_SUMS, question->more_sums.count },
		{ FEATURE_NESTING, follows_nesting(question) },
		{ FEATURE_DEPTH, follows_nesting(question) && needs_depth(question) },
		{ FEATURE_PARTS, question->part_count },
		{ FEATURE_CPU, question->has_cpu_parts },
		{ FEATURE_RECORD, question->is_recorded },
		{ FEATURE_SLEEPS, question->has_sleeps },
		{ FEATURE_TREES, question->is_flow },
		{ FEATURE_END_SECTION, stages->needs_end || shows_end },
		{ FEATURE_CARRIED, stages->carried.count },
		{ FEATURE_IN_CONTEXT, question->has_context },
		{ FEATURE_SHARED_SITES, may_share_sites(question) },
	};
	uint32_t features = 0;

	for (size_t i = 0; i < LENGTH(needs); i++)
		features |= needs[i].is_needed ? needs[i].feature : 0;
	return features;
}

static uint32_t features_by_use(const struct question *question, const struct pattern *pattern,
				uint32_t own)
{
	enum {
		OF_CONTEXT = FEATURE_KEY | FEATURE_EXPRESSIONS | FEATURE_COMPARE_TEXTS |
			     FEATURE_GUESS | FEATURE_SHAPE | FEATURE_CARRIED
	};
	uint32_t single = 0;

	if (question->is_recorded)
		return own;
	// A frame has one call at a time; see bpf/machine/calls.h.
	if (pattern_is_of_call(question, pattern) && is_own(question, pattern))
		single = FEATURE_SINGLE_SPAN;
	else if (pattern->role != ROLE_HIT && span_is_single(question, pattern))
		single = FEATURE_SINGLE_SPAN |
			 (pattern->declaration && pattern->declaration->probes[ROLE_INNER]
				  ? FEATURE_INNER_PROBE
				  : 0);
	switch (use_of(question, pattern)) {
	case USE_PART:
		// A part may be around calls that were left together with it.
		own &= pattern->role == ROLE_UNWIND ? FEATURE_NESTING | FEATURE_DEPTH : 0;
		return own | FEATURE_SHARED_SITES | FEATURE_IS_PART | single;
	case USE_CONTEXT:
		return (own & OF_CONTEXT) | FEATURE_SHARED_SITES | FEATURE_IS_CONTEXT |
		       FEATURE_PAIR_IN_THREAD | single;
	default:
		if (!single || question->pair_key.root)
			return own;
		// Such spans are never within each other.
		if (!question->part_count && !spans_can_nest(question))
			own &= ~(FEATURE_NESTING | FEATURE_DEPTH);
		return own | single | FEATURE_SHARED_SITES;
	}
}

uint32_t features_at(const struct question *question, const struct pattern *pattern, uint32_t own)
{
	return features_by_use(question, pattern, own) |
	       (pattern->source == SOURCE_FUNCTION ? FEATURE_CALLS : 0);
}

uint32_t features_of(const struct question *question)
{
	uint32_t own, features = 0;
	struct stages stages;

	stages_make(&stages, question);
	own = features_of_own_plans(question, &stages);
	stages_free(&stages);
	vec_each(pattern, &question->patterns)
		features |= features_at(question, pattern, own);
	return features;
}
