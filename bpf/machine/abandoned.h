// Tells a START that an exception has left behind from one that is still running.
//
// A new START overtakes an open one if it fires at the same site, and no deeper in the stack. In
// compiled code, the earlier span must then be over. Interpreters and coroutines do the same to
// spans that are still running, so nothing is presumed until the run has shown which kind it
// traces.
#pragma once

#include "bpf/machine/state.h"

static __always_inline __u8 *habit_of(const struct scratch *scratch)
{
	return &question_of(scratch)->frame_habits[plan_needs(scratch, FEATURE_IS_CONTEXT)];
}

// Whether anything is presumed about the spans of this plan. Others do without it.
static __always_inline bool follows_habit(const struct scratch *scratch)
{
	return plan_needs(scratch, FEATURE_IS_CONTEXT | FEATURE_TREES);
}

static __always_inline bool overtakes(const struct scratch *scratch, const struct span_place *open)
{
	return scratch->pairing.place.site == open->site &&
	       scratch->pairing.place.frame >= open->frame;
}

// Whether this START shows that the open one will never end. The caller then gives that up.
static __always_inline bool presume_abandoned(const struct scratch *scratch,
					      const struct span_place *open)
{
	__u8 *habit = habit_of(scratch);

	// A function's call has a frame of its own.
	if (plan_needs(scratch, FEATURE_IS_CONTEXT) && open->call_kind)
		return scratch->pairing.place.frame > open->frame || overtakes(scratch, open);
	if (!overtakes(scratch, open) || (*habit != HABIT_FLAT && *habit != HABIT_PRESUMED))
		return false;
	*habit = HABIT_PRESUMED;
	return true;
}

// `ended` is the START that an END has found, or NULL.
static __always_inline void learn_habit(const struct scratch *scratch, const struct span *ended)
{
	__u8 *habit = habit_of(scratch), before = *habit;

	if (before == HABIT_NESTS)
		return;
	if (ended ? ended->place.is_overtaken : before == HABIT_PRESUMED)
		*habit = HABIT_NESTS;
	else if (ended && before < HABIT_FLAT)
		*habit = ended->outer_id ? before + 1 : HABIT_FLAT;
}
