// Tells the calls of a function apart by their frames; probe/code/points.h says what for.
//
// A function's span is a single span whose key has its frame. Its return thus finds it whatever has
// come between, and a later call in that frame takes the place of one that has never returned.
#pragma once

#include "bpf/machine/span_store.h"

enum { LEFT_CALLS_MAX = 1 << 16 };
// Frames that are further apart are taken to be on different stacks, as longjmp also serves to
// switch between coroutines.
enum { STACK_REACH = 8 << 20 };

// A call has no marks, so its place has room for these.
enum { MARK_CALLER_ID, MARK_CALLER_PIECE, MARK_RETURN_ADDRESS };

static __always_inline bool pairs_by_frame(const struct scratch *scratch)
{
	return plan_needs(scratch, FEATURE_CALLS) && plan_needs(scratch, FEATURE_SINGLE_SPAN) &&
	       scratch->pairing.place.call_kind;
}

static __always_inline struct span_key frame_key(const struct scratch *scratch, __u32 stem,
						 __u64 detail)
{
	struct span_key key = *THREAD_KEY(scratch, stem);

	key.piece += (scratch->call.frame * settings.seeds[0] + detail) * settings.seeds[1];
	return key;
}

static __always_inline struct span_key call_key(const struct scratch *scratch, __u64 purpose)
{
	struct span_key key = frame_key(scratch, STEM_OF_CALLS, purpose);

	key.piece += scratch->call.return_address;
	return key;
}

// The last call that has jumped away in the frame, and has the same return address; see
// tail_calls.h.
static __always_inline struct deferred_call *innermost_deferred(const struct scratch *scratch)
{
	struct span_key key = frame_key(scratch, STEM_OF_DEFERRED, 0);
	struct deferred_call *call = span_find(scratch, &key);

	return call && call->return_address == scratch->call.return_address ? call : NULL;
}

static __always_inline bool take_remembered(const struct scratch *scratch, __u64 purpose,
					    struct remembered_call *taken)
{
	struct span_key key = call_key(scratch, purpose);
	const struct remembered_call *call = span_find(scratch, &key);

	if (!call)
		return false;
	*taken = *call;
	return span_delete(scratch, &key);
}

static __always_inline void set_span_key(struct scratch *scratch)
{
	struct pairing *pairing = &scratch->pairing;
	const struct function_call *call = &scratch->call;

	if (!plan_needs(scratch, FEATURE_PAIR_IN_THREAD))
		return;
	pairing->key = *THREAD_KEY(scratch, pairing->stem);
	if (!(call->flags & FRAME_IS_SPAN))
		return;
	pairing->place.frame = call->frame;
	pairing->place.marks[MARK_RETURN_ADDRESS] = (__u64)call->tag << 32 | call->return_address;
	pairing->place.call_kind = call->owner == scratch->tid ? CALL_NATIVE : CALL_IN_GOROUTINE;
	if (plan_needs(scratch, FEATURE_SINGLE_SPAN))
		pairing->key = frame_key(scratch, pairing->stem, call->tag);
}

static __always_inline void set_frame(struct scratch *scratch, __u64 frame, __u64 return_address,
				      __u64 details)
{
	struct function_call *call = &scratch->call;
	const struct deferred_call *deferred;

	call->frame = frame;
	call->return_address = return_address;
	call->flags = details;
	call->tag = (details & FRAME_IS_RECORDED ? return_address : details) >> 32;
	if (CAN_DEFER && (details & FRAME_IS_RESUMED))
		call->tag += scratch->resumed.own_level;
	else if (CAN_DEFER && (details & FRAME_COUNTS_LEVEL) &&
		 (deferred = innermost_deferred(scratch)))
		call->tag += deferred->level + 1;
	set_span_key(scratch);
}

static __always_inline bool recall(struct scratch *scratch, __u64 purpose)
{
	struct span_key key = call_key(scratch, purpose);
	struct remembered_call remembered;

	if (!CAN_DEFER || !(scratch->call.flags & FRAME_RECALLS_LEVEL))
		return span_delete(scratch, &key);
	if (!take_remembered(scratch, purpose, &remembered))
		return false;
	scratch->call.tag += remembered.level;
	set_span_key(scratch);
	return true;
}

// Runs a step from OP_GOROUTINE to OP_FORGET_DEFERRED. Returns the result of an OP_RECALL.
SUBPROGRAM int run_call_step(struct scratch *scratch, const struct step *step, __u64 a, __u64 b)
{
	struct span_key key;

	if (!any_question_needs(FEATURE_CALLS) || !scratch || !step)
		return false;
	if (step->op == OP_RECALL)
		return recall(scratch, step->immediate);
	if (step->op == OP_GOROUTINE) {
		scratch->call.owner = scratch->pid | 1U << 31;
		scratch->call.owner_start = a;
	} else if (step->op == OP_FRAME) {
		set_frame(scratch, a, b, step->immediate);
	} else if (step->op != OP_REQUIRE || !a) {
		key = call_key(scratch, step->immediate);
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
			       (__u32)call->marks[MARK_RETURN_ADDRESS];
	return read_if_present(&return_address, sizeof return_address, call->frame) &&
	       return_address != (__u32)call->marks[MARK_RETURN_ADDRESS];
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
