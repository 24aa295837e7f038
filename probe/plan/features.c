#include "plan/features.h"

#include "source/source.h"

size_t features_most_fields(const struct question *question)
{
	size_t most = 0;

	if (question->fields.count || !question_streams(question))
		return question->fields.count;
	vec_each(pattern, &question->patterns)
		most = MAX(most, source_of(pattern->source)->arguments_max);
	return most;
}

static bool is_all_in_process(const struct question *question)
{
	vec_each(pattern, &question->patterns)
		if (!source_of(pattern->source)->is_in_process)
			return false;
	return true;
}

size_t features_compared_texts(const struct question *question)
{
	const struct node *others[] = { question->filter.root, question->value.root,
					question->pair_key.root };
	size_t most = 0;

	vec_each(field, &question->fields)
		most = MAX(most, expression_compared_texts(field->root));
	for (size_t i = 0; i < LENGTH(others); i++)
		most = MAX(most, expression_compared_texts(others[i]));
	return most;
}

static bool has_shape(const struct question *question)
{
	vec_each(field, &question->fields)
		if (expression_calls(field->root, FUNCTION_SHAPE))
			return true;
	return expression_calls(question->filter.root, FUNCTION_SHAPE) ||
	       expression_calls(question->value.root, FUNCTION_SHAPE) ||
	       expression_calls(question->pair_key.root, FUNCTION_SHAPE);
}

uint16_t features_of(const struct question *question)
{
	bool streams = question_streams(question), has_pair_key = question->pair_key.root;
	const struct {
		enum feature feature;
		bool is_needed;
	} needs[] = {
		{ FEATURE_STREAM, streams },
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
					       has_pair_key || question->fields.count },
		{ FEATURE_COMPARE_TEXTS, features_compared_texts(question) },
		{ FEATURE_SHAPE, has_shape(question) },
		{ FEATURE_GUESS, !question->is_raw && features_most_fields(question) },
	};
	uint16_t features = 0;

	for (size_t i = 0; i < LENGTH(needs); i++)
		features |= needs[i].is_needed ? needs[i].feature : 0;
	return features;
}
