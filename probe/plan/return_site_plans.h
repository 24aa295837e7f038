// The plans at the points of code/callers.h. They are the same wherever those are.
#pragma once

#include "code/callers.h"
#include "plan/builder.h"
#include "query/question.h"

// Whether any of the questions can have a call that needs such points.
bool return_site_plans_needed(const question_list *questions);
// Appends the plans for points of this kind.
void return_site_plans_add(step_list *steps, const question_list *questions,
			   const struct caller_point *kind);
