#include "query/question.h"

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

bool questions_have_stacks(const question_list *questions)
{
	vec_each(question, questions)
		if (question->has_stack)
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
