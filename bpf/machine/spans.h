// Keeps the open STARTs of each thread or key in a stack, and gives them back.
#pragma once

#include "bpf/machine/both_ends.h"
#include "bpf/machine/nesting.h"

enum { CLAIM_TRIES = 4096 };

// Threads may share a key, so whoever changes its innermost START claims that first.
static __always_inline bool claim(struct scratch *scratch, struct span *span)
{
	if (!plan_needs(scratch, FEATURE_PAIR_BY_KEY))
		return true;
	if (__sync_lock_test_and_set(&span->is_claimed, true))
		return false;
	// The map reuses an element as soon as it is deleted.
	if (span_find(scratch, PAIR_KEY(scratch)) == span)
		return true;
	span->is_claimed = false;
	return false;
}

static __always_inline void overwrite_and_release(const struct scratch *scratch, struct span *span,
						  const struct span *with)
{
	enum { START = __builtin_offsetof(struct span, size) };

	copy_bytes((void *)span + START, piece_size() - START, (const void *)with + START);
	if (plan_needs(scratch, FEATURE_PAIR_BY_KEY))
		__sync_lock_test_and_set(&span->is_claimed, false);
}

// Takes out the span that is stored under the key. Returns whether its outer one took its place.
static __always_inline bool unlink_span(const struct scratch *scratch, struct span *span,
					const struct span_key *key)
{
	struct span_key outer_key = { span->outer_id, 0 };
	struct span *outer = outer_of(scratch, span);

	if (!outer) {
		empty_entry(scratch, span, key);
		return false;
	}
	overwrite_and_release(scratch, span, outer);
	span_delete(scratch, &outer_key);
	return true;
}

// Only the innermost span's depth is kept right.
static __always_inline void remove_span(struct scratch *scratch, struct span *span,
					const struct span_key *key)
{
	__u32 depth = span->place.depth;
	struct span *innermost;

	if (key->piece) {
		if (unlink_span(scratch, span, key))
			span->place.depth = depth - 1;
		return;
	}
	unlink_span(scratch, span, key);
	if ((innermost = span_find(scratch, PAIR_KEY(scratch))))
		innermost->place.depth--;
}

// Says that STARTs inside this span's outer one were forgotten, so nesting cannot find its END.
static __always_inline void doubt_outer(const struct scratch *scratch, const struct span *span)
{
	struct span *outer = outer_of(scratch, span);

	if (outer)
		outer->place.is_in_doubt = true;
}

// Whether a new START of this thread takes the innermost one's place. It does if that one is closed
// by every rule in force. It also does past a depth that only abandoned STARTs reach, unless the
// innermost is a caller's. Abandoned STARTs would otherwise evict the spans that are still running.
static __always_inline bool replaces(struct scratch *scratch, const struct span *open)
{
	bool is_closed = !(open->place.open_rules & rules_in_force(stem_of(scratch)));
	bool is_excess = open->place.depth >= question_of(scratch)->span_depth_max &&
			 scratch->pairing.place.frame >= open->place.frame;

	if (is_excess && !is_closed)
		doubt_outer(scratch, open);
	scratch->pairing.span.place.depth = open->place.depth + !(is_closed || is_excess);
	return is_closed || is_excess;
}

static long store_piece(__u32 index, struct work *work)
{
	struct span_key key = { work->scratch->pairing.span.id, index + 1 };

	span_store(work->scratch, &key, piece_in_record(work, 0, index));
	return LOOP_ON;
}

static long try_push(__u32 round, struct work *work)
{
	struct scratch *scratch = work->scratch;
	struct span *open = span_find(scratch, PAIR_KEY(scratch));

	(void)round;
	if (!open) {
		if (!span_add(scratch, PAIR_KEY(scratch)))
			return LOOP_ON;
	} else if (plan_needs(scratch, FEATURE_PAIR_IN_THREAD) && !open->id) {
		overwrite_and_release(scratch, open, &scratch->pairing.span);
	} else if (claim(scratch, open)) {
		if (follows_habit(scratch))
			open->place.is_overtaken |= overtakes(scratch, &open->place);
		scratch->pairing.span.outer_id = open->outer_id;
		if (plan_needs(scratch, FEATURE_NESTING) && !stem_of(scratch)->has_nested)
			stem_of(scratch)->has_nested = true;
		if (!plan_needs(scratch, FEATURE_PAIR_IN_THREAD) || !replaces(scratch, open)) {
			scratch->pairing.span.outer_id = open->id;
			span_store(scratch, &(struct span_key){ open->id, 0 }, open);
		}
		overwrite_and_release(scratch, open, &scratch->pairing.span);
	} else {
		return LOOP_ON;
	}
	scratch->pairing.access = SPAN_DONE;
	return LOOP_DONE;
}

// A START that is not to be delivered is stored all the same, to consume its own END. One that
// takes over finds its thread's totals in scratch->pairing.span already.
SUBPROGRAM int open_span(struct scratch *scratch, int takes_over)
{
	struct span *span;
	struct work work;

	if (!any_question_needs(FEATURE_PAIR) || !work_in(&work, scratch))
		return OUTCOME_NO_SCRATCH;
	span = &scratch->pairing.span;
	if (any_question_needs(FEATURE_NESTING) && !takes_over)
		span->nesting = (struct nesting){ 0 };
	if (has_anything_to_measure(scratch) && scratch->outcome == OUTCOME_DELIVERED &&
	    !takes_over && !enter_span(scratch))
		scratch->outcome = OUTCOME_SPAN_DROPPED;
	if (any_question_needs(FEATURE_CARRIED))
		span->carried = scratch->carried[0];
	span->is_claimed = false;
	span->size = scratch->outcome == OUTCOME_DELIVERED ? scratch->cursor : 0;
	span->id = ++scratch->pairing.span_count << SPAN_ID_SHIFT | scratch->index;
	if (!plan_needs(scratch, FEATURE_IS_CONTEXT))
		COUNT(scratch, starts);
	span->outer_id = 0;
	span->hash[0] = scratch->hash[0];
	span->hash[1] = scratch->hash[1];
	if (plan_needs(scratch, FEATURE_PAIR_IN_THREAD))
		span->place = scratch->pairing.place;
	copy_bytes((void *)span + head_size(), first_piece_size(), work.record);
	if (further_pieces(span->size))
		loop(further_pieces(span->size), store_piece, &work);
	scratch->pairing.access = SPAN_CONTENDED;
	loop(CLAIM_TRIES, try_push, &work);
	if (scratch->pairing.access != SPAN_DONE)
		return OUTCOME_SPAN_DROPPED;
	return scratch->outcome == OUTCOME_DELIVERED ? OUTCOME_STARTED : scratch->outcome;
}

static __always_inline bool is_wanted(struct work *work, __u64 duration)
{
	const struct scratch *scratch = work->scratch;

	return (!plan_needs(scratch, FEATURE_END_SECTION) || complete_end(work)) &&
	       (plan_needs(scratch, FEATURE_TREES) || duration >= question_of(scratch)->over_ns);
}

static __always_inline enum outcome resume_record(struct work *work)
{
	struct scratch *scratch = work->scratch;
	struct pairing *pairing = &scratch->pairing;
	const struct record *start = (const void *)&pairing->span + head_size();
	// With a key, another CPU can open a span after we have read the clock.
	__u64 duration = scratch->time_ns - at_most(start->time_ns, scratch->time_ns);
	bool is_delivered;

	pairing->duration_ns = scratch->registers[REGISTER_RESULT] = duration;
	scratch->is_unknown[REGISTER_RESULT] = false;
	scratch->hash[0] = pairing->span.hash[0];
	scratch->hash[1] = pairing->span.hash[1];
	is_delivered = is_wanted(work, duration);
	pairing->section_start = plan_needs(scratch, FEATURE_END_SECTION) ? scratch->cursor : 0;
	// In a dispute the pieces stay stored, as another rule may still want them.
	pairing->keeps_pieces =
		plan_needs(scratch, FEATURE_PAIR_IN_THREAD) && pairing->search.candidate_count;
	if (!restore_record(work))
		return OUTCOME_SPAN_DROPPED;
	if (plan_needs(scratch, FEATURE_END_SECTION) && plan_needs(scratch, FEATURE_KEY))
		((struct record *)work->record)->stack_offset =
			pairing->section_start + start->stack_offset;
	if (!is_delivered)
		return OUTCOME_FILTERED;
	if (!plan_needs(scratch, FEATURE_SPAN_EXTRAS))
		return OUTCOME_DELIVERED;
	__builtin_memset(scratch->extras, 0, EXTRA_FIRST_PART * sizeof *scratch->extras);
	return has_anything_to_measure(scratch) && !measure_span(scratch, duration)
		       ? OUTCOME_SPAN_DROPPED
		       : OUTCOME_DELIVERED;
}

// With OUTCOME_DELIVERED, the record is that of scratch->pairing.span again, and the result is the
// duration.
SUBPROGRAM int resume_span(struct scratch *scratch)
{
	struct work work;

	if (!any_question_needs(FEATURE_PAIR) || !work_in(&work, scratch))
		return OUTCOME_NO_SCRATCH;
	if (follows_habit(scratch))
		learn_habit(scratch, &scratch->pairing.span);
	return scratch->pairing.last_outcome =
		       scratch->pairing.span.size ? resume_record(&work) : OUTCOME_FILTERED;
}

// Moves the innermost START to scratch->pairing.span.
static long try_pop(__u32 round, struct scratch **place)
{
	struct scratch *scratch = *place;
	struct span_key key = *PAIR_KEY(scratch);
	struct span *open = span_find(scratch, &key);

	(void)round;
	if (!open) {
		scratch->pairing.access = SPAN_MISSING;
		return LOOP_DONE;
	}
	if (!claim(scratch, open))
		return LOOP_ON;
	copy_bytes(&scratch->pairing.span, piece_size(), open);
	unlink_span(scratch, open, &key);
	scratch->pairing.access = SPAN_DONE;
	return LOOP_DONE;
}

static __always_inline enum outcome leave_unmatched(struct scratch *scratch)
{
	COUNT(scratch, unmatched_ends);
	return OUTCOME_FILTERED;
}

SUBPROGRAM int close_span_by_key(struct scratch *scratch)
{
	if (!any_question_needs(FEATURE_PAIR_BY_KEY) || !scratch)
		return OUTCOME_NO_SCRATCH;
	scratch->pairing.access = SPAN_CONTENDED;
	loop(CLAIM_TRIES, try_pop, &(struct scratch *){ scratch });
	if (scratch->pairing.access == SPAN_CONTENDED)
		return OUTCOME_SPAN_DROPPED;
	if (scratch->pairing.access == SPAN_MISSING)
		return leave_unmatched(scratch);
	COUNT(scratch, pairs);
	return resume_span(scratch);
}
