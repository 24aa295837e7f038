// Keeps a thread's depth right after an exception or a longjmp has ended some of its calls.
//
// The thread's totals have the key of its innermost call, and each call has that of its caller. A
// call that starts higher in the stack shows that those below are over. They stay stored, as they
// may only be waiting on another stack.
#pragma once

#include "bpf/machine/calls.h"
#include "bpf/machine/single.h"

static __always_inline void set_caller(struct span_place *place, const struct span_place *from)
{
	place->marks[MARK_CALLER_ID] = from->marks[MARK_CALLER_ID];
	place->marks[MARK_CALLER_PIECE] = from->marks[MARK_CALLER_PIECE];
}

// After a tail call, the same frame has two calls with one return address. If it has the new call
// already, then all of those were left. Where a thread is unwound, there is no new call.
static __always_inline bool is_within(const struct scratch *scratch, const struct span_place *call)
{
	__u64 mark = call->marks[MARK_RETURN_ADDRESS];
	const struct span *same;

	if (!scratch->call.return_address)
		return scratch->call.frame - call->frame >= STACK_REACH;
	if (call->frame != scratch->call.frame)
		return call->frame > scratch->call.frame;
	return (__u32)mark == scratch->call.return_address &&
	       !(mark >> 32 & CALL_HAS_NO_TAIL_CALLS) &&
	       (!(same = find_open(scratch, PAIR_KEY(scratch))) || same->place.is_left);
}

// The call in scratch->pairing.span is no longer the innermost.
SUBPROGRAM int pop_call(struct scratch *scratch)
{
	struct span *totals;

	if (any_question_needs(FEATURE_CALLS) && scratch && scratch->pairing.span.size &&
	    (totals = span_find(scratch, TOTALS_KEY(scratch))))
		set_caller(&totals->place, &scratch->pairing.span.place);
	return 0;
}

static long pop_left_call(__u32 round, struct scratch **place)
{
	struct scratch *scratch = *place;
	struct span *totals = span_find(scratch, TOTALS_KEY(scratch)), *call;
	struct span_key key;

	(void)round;
	if (!totals)
		return LOOP_DONE;
	key = (struct span_key){ totals->place.marks[MARK_CALLER_ID],
				 totals->place.marks[MARK_CALLER_PIECE] };
	if (!(call = find_open(scratch, &key)) || !call->size || !call->place.call_kind)
		return LOOP_DONE;
	if (is_within(scratch, &call->place)) {
		set_caller(&scratch->pairing.place, &totals->place);
		return LOOP_DONE;
	}
	call->place.is_left = true;
	copy_bytes(&scratch->pairing.span, piece_size(), call);
	pop_call(scratch);
	leave_span(scratch, false);
	return LOOP_ON;
}

SUBPROGRAM int open_call(struct scratch *scratch)
{
	struct span *totals;
	int outcome;

	if (!any_question_needs(FEATURE_CALLS) || !scratch)
		return OUTCOME_NO_SCRATCH;
	// Such as _start would be the root of all, and no tree would ever be whole.
	if (scratch->call.tag & CALL_NEVER_RETURNS && !plan_needs(scratch, FEATURE_IS_CONTEXT)) {
		COUNT(scratch, starts);
		return scratch->outcome == OUTCOME_DELIVERED ? OUTCOME_STARTED
							     : (int)scratch->outcome;
	}
	if (plan_needs(scratch, FEATURE_DEPTH))
		loop(LEFT_CALLS_MAX, pop_left_call, &(struct scratch *){ scratch });
	discard_innermost(scratch);
	outcome = open_span(scratch, false);
	if (outcome == OUTCOME_STARTED && plan_needs(scratch, FEATURE_DEPTH) &&
	    (totals = span_find(scratch, TOTALS_KEY(scratch)))) {
		totals->place.marks[MARK_CALLER_ID] = scratch->pairing.key.id;
		totals->place.marks[MARK_CALLER_PIECE] = scratch->pairing.key.piece;
	}
	return outcome;
}
