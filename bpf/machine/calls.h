// Tells the calls of a function apart by their frames; probe/code/points.h says what for.
//
// A function's span is a single span whose key has its frame. Its return thus finds it whatever has
// come between, and a later call in that frame takes the place of one that has never returned.
#pragma once

#include "bpf/machine/span_store.h"

enum { LEFT_CALLS_MAX = 1 << 16 };

// A call has no marks, so its place has room for these.
enum { MARK_CALLER_ID, MARK_CALLER_PIECE, MARK_RETURN_ADDRESS };

static __always_inline bool pairs_by_frame(const struct scratch *scratch)
{
	return plan_needs(scratch, FEATURE_CALLS) && plan_needs(scratch, FEATURE_SINGLE_SPAN) &&
	       scratch->pairing.place.call_kind;
}

static __always_inline void set_frame(struct scratch *scratch, __u64 frame, __u32 return_address,
				      bool is_own_span)
{
	struct pairing *pairing = &scratch->pairing;

	scratch->call.frame = frame;
	scratch->call.return_address = return_address;
	if (!plan_needs(scratch, FEATURE_PAIR_IN_THREAD))
		return;
	pairing->key = *THREAD_KEY(scratch, pairing->stem);
	if (!is_own_span)
		return;
	pairing->place.frame = frame;
	pairing->place.marks[MARK_RETURN_ADDRESS] = return_address;
	pairing->place.call_kind =
		scratch->call.owner == scratch->tid ? CALL_NATIVE : CALL_IN_GOROUTINE;
	if (plan_needs(scratch, FEATURE_SINGLE_SPAN))
		pairing->key.piece += frame * settings.seeds[0];
}

static __always_inline struct span_key call_key(const struct scratch *scratch, __u64 purpose)
{
	struct span_key key = *THREAD_KEY(scratch, STEM_OF_CALLS);

	key.piece += (scratch->call.frame * settings.seeds[0] + purpose) * settings.seeds[1] +
		     scratch->call.return_address;
	return key;
}

// Runs a step from OP_GOROUTINE to OP_REQUIRE. Returns the result of an OP_RECALL.
SUBPROGRAM int run_call_step(struct scratch *scratch, const struct step *step, __u64 a, __u64 b)
{
	struct span_key key;

	if (!any_question_needs(FEATURE_CALLS) || !scratch || !step)
		return false;
	key = call_key(scratch, step->immediate);
	if (step->op == OP_RECALL)
		return span_delete(scratch, &key);
	if (step->op == OP_GOROUTINE) {
		scratch->call.owner = scratch->pid | 1U << 31;
		scratch->call.owner_start = a;
	} else if (step->op == OP_FRAME) {
		set_frame(scratch, a, b, step->immediate);
	} else if (step->op == OP_REMEMBER || !a) {
		if (step->op == OP_REMEMBER)
			span_store(scratch, &key, control.empty_piece);
		scratch->outcome = OUTCOME_NO_HIT;
	}
	return 0;
}

// Whether the thread is past a call that an exception or a longjmp has ended.
static __always_inline bool has_left(const struct scratch *scratch, const struct span_place *call)
{
	__u64 stack = scratch->registers[MACHINE_SP];
	__u32 return_address;

	if (call->call_kind == CALL_IN_GOROUTINE)
		return scratch->call.frame > call->frame;
	if (call->call_kind != CALL_NATIVE)
		return false;
	if (stack > call->frame)
		return true;
	// Where the function has saved its link register is not known.
	if (MACHINE_LINK >= 0)
		return stack == call->frame &&
		       (__u32)scratch->registers[MACHINE_LINK & (REGISTER_COUNT - 1)] !=
			       call->marks[MARK_RETURN_ADDRESS];
	return read_if_present(&return_address, sizeof return_address, call->frame) &&
	       return_address != call->marks[MARK_RETURN_ADDRESS];
}

static long skip_left_context(__u32 round, struct scratch **place)
{
	struct scratch *scratch = *place;
	struct span_key key = scratch->pairing.search.next;
	const struct span *context = find_open(scratch, &key);

	(void)round;
	if (!context || !has_left(scratch, &context->place))
		return LOOP_DONE;
	scratch->pairing.search.next = (struct span_key){ context->outer_id, 0 };
	return LOOP_ON;
}

// The thread's innermost span of --during that it has not left.
static __always_inline const struct span *running_context(struct scratch *scratch)
{
	struct span_key key = *THREAD_KEY(scratch, STEM_OF_CONTEXT);

	if (any_question_needs(FEATURE_CALLS)) {
		scratch->pairing.search.next = key;
		loop(LEFT_CALLS_MAX, skip_left_context, &(struct scratch *){ scratch });
		key = scratch->pairing.search.next;
	}
	return find_open(scratch, &key);
}
