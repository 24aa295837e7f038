#include "plan/return_site_plans.h"

#include "plan/compile_call.h"

#include <string.h>

static bool wants_returns(const struct question *question)
{
	vec_each(pattern, &question->patterns)
		if (pattern->source == SOURCE_FUNCTION && pattern->is_return)
			return true;
	return false;
}

bool return_site_plans_needed(const question_list *questions)
{
	vec_each(question, questions)
		if (wants_returns(question))
			return true;
	return false;
}

static void add_plan(step_list *to, struct plan_header header, const step_list *steps)
{
	header.step_count = steps->count;
	memcpy(vec_push(to, (struct step){ 0 }), &header, sizeof header);
	vec_each(step, steps)
		vec_push(to, *step);
}

// Each question has its own deferred calls.
void return_site_plans_add(step_list *steps, const question_list *questions,
			   const struct caller_point *kind)
{
	size_t last = questions->count - 1;
	step_list own = { 0 };

	compile_caller_point(&(struct builder){ .steps = &own }, kind);
	while (!wants_returns(&questions->items[last]))
		last--;
	for (size_t i = 0; i <= last; i++)
		if (wants_returns(&questions->items[i]))
			add_plan(steps,
				 (struct plan_header){ .features = FEATURE_CALLS,
						       .question = i,
						       .flags = i < last ? PLAN_HAS_NEXT : 0 },
				 &own);
	vec_free(&own);
}
