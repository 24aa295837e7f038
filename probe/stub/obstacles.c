// Which questions and sites the stub can serve.
#include "plan/features.h"
#include "source/source.h"
#include "stub/plans.h"
#include "stub/state.h"

#include <sched.h>

static bool has_tracepoints(const struct question *question)
{
	vec_each(pattern, &question->patterns)
		if (!source_of(pattern->source)->is_in_process)
			return true;
	return false;
}

const char *stub_question_obstacle(const struct question *question)
{
	uint32_t features = features_of(question);

	if (features & (FEATURE_STACK | FEATURE_SLEEPS))
		return "only the kernel can copy a stack safely";
	if (features & FEATURE_CPU)
		return "only the kernel sees a thread's time off the CPU";
	if (features & FEATURE_SYMBOLS)
		return "sym() goes by the kernel's record of mappings";
	if (features & ~STUB_ALL_FEATURES)
		return "the question needs the kernel";
	if ((features & STUB_SPAN_FEATURES) && has_tracepoints(question))
		return "a span has an end at a tracepoint";
	if (question->limit && (question->kind != QUESTION_TRACE || question->has_context))
		return "-n of a summary or of spans must be counted in one place";
	return NULL;
}

// A thread that turns seccomp on waits for us in the kernel, and keeps its CPU meanwhile.
static bool has_cpu_to_spare(void)
{
	cpu_set_t cpus;

	return sched_getaffinity(0, sizeof cpus, &cpus) || CPU_COUNT(&cpus) > 1;
}

const char *stubs_obstacle(const struct stubs *stubs)
{
	const char *obstacle = NULL;

	if (!stub_code().size)
		return "only x86-64 programs can be patched";
	if (!stubs->has_fine_clock)
		return "the clock is too coarse to put hits in order";
	if (!has_cpu_to_spare())
		return "with one CPU, we could not take the jumps out before it turns seccomp on";
	for (size_t i = 0; i < stubs->plan->questions->count; i++)
		if (!(obstacle = stubs->question_obstacles[i]))
			break;
	return obstacle;
}

// The stub knows its process's pid in our namespace, but no other id.
static bool needs_our_ids(const struct stubs *stubs, const struct plan_header *plan)
{
	return (plan->features & FEATURE_STREAM) || plan_has_op(plan, OP_TID) ||
	       plan_has_op(plan, OP_UID) || (stubs->follows && plan_has_op(plan, OP_PID));
}

const char *stubs_site_obstacle(const struct stubs *stubs, const struct step *first_plan,
				bool is_in_our_namespaces)
{
	FOR_EACH_PLAN(plan, first_plan) {
		if (stubs->question_obstacles[plan->question])
			return stubs->question_obstacles[plan->question];
		if (plan_has_op(plan, OP_EXPECT_TAIL_CALL) || plan_has_op(plan, OP_DEFER))
			return "the return from its tail call is seen by a uprobe in the caller";
		if (!is_in_our_namespaces && needs_our_ids(stubs, plan))
			return "only the kernel knows the ids of threads in other namespaces";
	}
	return NULL;
}

// Whether it leaves something for the hits of other sites, or looks for what they have left.
static bool shares_state(const struct plan_header *plan)
{
	return (plan->features & (FEATURE_PAIR | FEATURE_IS_PART | FEATURE_IN_CONTEXT)) ||
	       plan_has_op(plan, OP_REMEMBER) || plan_has_op(plan, OP_RECALL) ||
	       plan_has_op(plan, OP_EXPECT_TAIL_CALL) || plan_has_op(plan, OP_DEFER);
}

bool stub_site_has_spans(const struct step *first_plan)
{
	FOR_EACH_PLAN(plan, first_plan)
		if (shares_state(plan))
			return true;
	return false;
}
