// Ends the calls that an exception, a longjmp or a panic has taken a thread out of. The hit's frame
// is the outermost of them; probe/code/unwinding.h says where it fires.
#pragma once

#include "bpf/machine/call_depth.h"

static long discard_unwound_context(__u32 round, struct scratch **place)
{
	struct scratch *scratch = *place;
	const struct span *open = find_open(scratch, PAIR_KEY(scratch));

	(void)round;
	return open && !is_within(scratch, &open->place) && discard_innermost(scratch) ? LOOP_ON
										       : LOOP_DONE;
}

SUBPROGRAM int leave_unwound_calls(struct scratch *scratch)
{
	if (!any_question_needs(FEATURE_CALLS) || !scratch)
		return 0;
	if (plan_needs(scratch, FEATURE_IS_CONTEXT)) {
		loop(LEFT_CALLS_MAX, discard_unwound_context, &(struct scratch *){ scratch });
	} else if (plan_needs(scratch, FEATURE_DEPTH)) {
		scratch->time_ns = scratch->time_ns ?: clock_ns();
		loop(LEFT_CALLS_MAX, pop_left_call, &(struct scratch *){ scratch });
	}
	return 0;
}
