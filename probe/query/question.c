#include "query/question.h"

bool question_can_sort_by(const struct question *question, enum row_order order)
{
	if (question_streams(question))
		return false;
	if (order == SORT_SELF)
		return question->kind == QUESTION_LATENCY;
	if (order == SORT_TOTAL || order == SORT_MEAN)
		return question_has_value(question);
	return order == SORT_COUNT || order == SORT_KEY || question_has_histograms(question);
}

enum row_order question_row_order(const struct question *question)
{
	if (question->sort != SORT_DEFAULT && question_can_sort_by(question, question->sort))
		return question->sort;
	return question_has_value(question) ? SORT_TOTAL : SORT_COUNT;
}

bool question_uses_source(const struct question *question, enum source_kind source)
{
	vec_each(pattern, &question->patterns)
		if (pattern->source == source)
			return true;
	return false;
}

bool questions_use_source(const question_list *questions, enum source_kind source)
{
	vec_each(question, questions)
		if (question_uses_source(question, source))
			return true;
	return false;
}

bool questions_use_files(const question_list *questions)
{
	return questions_use_source(questions, SOURCE_USDT) ||
	       questions_use_source(questions, SOURCE_FUNCTION);
}

bool questions_follow_unwinding(const question_list *questions)
{
	vec_each(question, questions)
		vec_each(pattern, &question->patterns)
			if (pattern->role == ROLE_UNWIND)
				return true;
	return false;
}

bool pattern_is_of_call(const struct question *question, const struct pattern *pattern)
{
	return pattern->role != ROLE_HIT &&
	       question->spans.items[pattern->span_index].form == FORM_FUNCTION;
}

bool question_measures_calls(const struct question *question)
{
	vec_each(span, &question->spans)
		if (span->use == USE_MEASURED && span->form == FORM_FUNCTION)
			return true;
	return false;
}

bool question_has_symbols(const struct question *question)
{
	vec_each(field, &question->fields)
		if (expression_calls(field->root, FUNCTION_SYM))
			return true;
	return false;
}

bool questions_need_unwinder(const question_list *questions)
{
	vec_each(question, questions)
		if (question_has_stacks(question) || question_has_symbols(question))
			return true;
	return false;
}

bool questions_want_lines_in_sleeps(const question_list *questions)
{
	vec_each(question, questions)
		if (question->has_sleeps && question->has_lines)
			return true;
	return false;
}

const struct pattern *question_pattern_for(const struct question *question, enum source_kind source,
					   const char *provider, const char *name)
{
	const struct pattern *first = NULL;

	// In '* tick(int n)' the signature is meant, although the glob comes first.
	vec_each(pattern, &question->patterns)
		if ((!first || (pattern->has_signature && !first->has_signature)) &&
		    pattern->source == source && pattern_matches(pattern, provider, name))
			first = pattern;
	return first;
}
