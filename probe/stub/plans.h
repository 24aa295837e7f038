// Walks the plans of a site.
#pragma once

#include "bpf/step.h"

#include <stdbool.h>
#include <stddef.h>

static inline const struct step *steps_of(const struct plan_header *plan)
{
	return (const struct step *)plan + 1;
}

static inline const struct plan_header *plan_after(const struct plan_header *plan)
{
	return (const void *)(steps_of(plan) + plan->step_count);
}

#define FOR_EACH_PLAN(plan, first_plan)                                           \
	for (const struct plan_header *(plan) = (const void *)(first_plan); plan; \
	     (plan) = (plan)->flags & PLAN_HAS_NEXT ? plan_after(plan) : NULL)

static inline bool plan_has_op(const struct plan_header *plan, enum step_op op)
{
	for (size_t i = 0; i < plan->step_count; i++)
		if (steps_of(plan)[i].op == op)
			return true;
	return false;
}
