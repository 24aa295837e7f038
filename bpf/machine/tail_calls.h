// Sees the return of a call that has jumped to code whose returns have no breakpoints.
//
// The plan at such a jump stops half way, and is *deferred*: it goes on a stack that belongs to the
// call's frame. A breakpoint at the return address, the *return site*, runs the rest of each plan
// that it finds there. Another one ahead of the call instruction empties the stack, as an exception
// may have left calls on it. So a function that starts while the stack has any was reached by a
// tail call, and their number tells it from earlier calls in its frame.
#pragma once

#include "bpf/machine/calls.h"

#if CAN_DEFER

// The innermost call has the index 0, and each other one its level plus 1.
#define DEFERRED_KEY(scratch, index) frame_key(scratch, STEM_OF_DEFERRED, index)

// On arm64 the bits above these may hold a signature.
#define USER_ADDRESS_MASK ((1ULL << 48) - 1)

static __always_inline __u64 operand_of(const struct scratch *scratch, __u8 reg)
{
	return scratch->registers[reg % REGISTER_COUNT];
}

static __always_inline void count_lost_returns(const struct scratch *scratch, enum outcome outcome,
					       __u32 count)
{
	struct counters *counted = counters_of(scratch);

	if (counted) {
		counted->outcomes[outcome] += count;
		counted->hits += count;
	}
}

static __always_inline void expect_tail_call(struct scratch *scratch, const struct step *step)
{
	bool is_armed =
		operand_of(scratch, step->b) ||
		await_return_site(scratch, operand_of(scratch, step->a) & USER_ADDRESS_MASK);
	struct span_key key = call_key(scratch, step->immediate);
	struct remembered_call *call;

	span_store(scratch, &key, control.empty_piece);
	if ((call = span_find(scratch, &key)))
		*call = (struct remembered_call){ scratch->call.tag % CALL_LEVELS, is_armed };
}

SUBPROGRAM int defer_call(struct scratch *scratch)
{
	struct remembered_call remembered;
	const struct step *step;
	struct deferred_call *call;
	struct span_key key;
	__u32 level = 0;

	if (!any_question_needs(FEATURE_CALLS) || !scratch)
		return 0;
	step = step_at(scratch->next_step - 1);
	if (!take_remembered(scratch, step->immediate, &remembered))
		return 0;
	if (!remembered.has_return_site) {
		count_lost_returns(scratch, OUTCOME_RETURN_UNSEEN, 1);
		return 0;
	}
	if ((call = innermost_deferred(scratch)))
		level = call->level + 1;
	// An interpreter may go from one function to the next for ever.
	if (level >= question_of(scratch)->span_depth_max || level >= CALL_LEVELS - 1) {
		count_lost_returns(scratch, OUTCOME_SPAN_DROPPED, 1);
		return 0;
	}
	key = DEFERRED_KEY(scratch, level);
	span_store(scratch, &key, call ? (void *)call : control.empty_piece);
	key = DEFERRED_KEY(scratch, 0);
	if ((call = span_find(scratch, &key)))
		*call = (struct deferred_call){ .ip = scratch->registers[MACHINE_IP],
						.purpose = step->immediate,
						.plan_index = scratch->plan_index,
						.next_step = scratch->next_step,
						.return_address = scratch->call.return_address,
						.level = level,
						.own_level = remembered.level };
	return 0;
}

// Moves the innermost deferred call of the frame to scratch->resumed. Fails if it has none that
// returns here.
SUBPROGRAM int take_deferred(struct scratch *scratch)
{
	struct deferred_call *call, *outer;
	struct span_key key, outer_key;
	const struct step *step;
	bool returns_here;

	if (!any_question_needs(FEATURE_CALLS) || !scratch)
		return false;
	key = DEFERRED_KEY(scratch, 0);
	if (!(call = span_find(scratch, &key)))
		return false;
	scratch->resumed = *call;
	// The plan's file may have been unloaded, and its steps have gone to another.
	step = step_at(call->next_step - 1);
	returns_here =
		call->return_address == scratch->call.return_address &&
		(__u32)scratch->registers[MACHINE_IP] - call->return_address <= RETURN_SITE_REACH &&
		step->op == OP_DEFER && step->immediate == call->purpose;
	if (returns_here && call->level) {
		outer_key = DEFERRED_KEY(scratch, call->level);
		if ((outer = span_find(scratch, &outer_key))) {
			*call = *outer;
			span_delete(scratch, &outer_key);
			return true;
		}
		count_lost_returns(scratch, OUTCOME_SPAN_DROPPED, call->level);
	}
	span_delete(scratch, &key);
	return returns_here;
}

// Does the work of the step that has ended a plan, if that is from OP_EXPECT_TAIL_CALL to
// OP_FORGET_DEFERRED. It runs outside the steps' loop, where Linux 6.1 would allow no further call.
SUBPROGRAM int run_tail_step(struct scratch *scratch)
{
	const struct step *step;
	struct span_key key;

	if (!any_question_needs(FEATURE_CALLS) || !scratch)
		return false;
	step = step_at(scratch->next_step - 1);
	if (step->op == OP_EXPECT_TAIL_CALL) {
		expect_tail_call(scratch, step);
	} else if (step->op == OP_DEFER) {
		defer_call(scratch);
	} else if (step->op == OP_FORGET_DEFERRED) {
		scratch->call.frame -= scratch->plan_index / STEP_SLOTS * sizeof(__u64);
		key = DEFERRED_KEY(scratch, 0);
		span_delete(scratch, &key);
	} else if (step->op == OP_RESUME && take_deferred(scratch)) {
		// A plan finds its file's variables by the address of its own site.
		scratch->return_site =
			(struct return_site){ scratch->registers[MACHINE_IP], scratch->plan_index };
		scratch->registers[MACHINE_IP] = scratch->resumed.ip;
		scratch->plan_index = scratch->resumed.plan_index;
		return true;
	}
	return false;
}

#endif

// Call when a plan's steps have ended. Returns whether a deferred plan is to run next.
static __always_inline bool run_tail_step_if_due(struct scratch *scratch)
{
#if CAN_DEFER
	return any_question_needs(FEATURE_CALLS) && scratch->outcome == OUTCOME_NO_HIT &&
	       run_tail_step(scratch);
#else
	(void)scratch;
	return false;
#endif
}

static __always_inline bool is_resuming(const struct scratch *scratch)
{
	return CAN_DEFER && any_question_needs(FEATURE_CALLS) && scratch->return_site.ip;
}

// The return site's plan runs again, until no call is left.
static __always_inline void leave_deferred_plan(struct scratch *scratch)
{
	scratch->registers[MACHINE_IP] = scratch->return_site.ip;
	scratch->plan_index = scratch->return_site.plan_index;
	scratch->return_site.ip = 0;
}
