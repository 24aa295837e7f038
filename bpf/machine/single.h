// Pairs the spans for which the innermost START is always the right one: those of which a thread
// has only one at a time, and those of --during.
//
// A single span may have an inner probe, and is then real only once that has fired. Until then its
// END does nothing, and a further START takes it over, with its time so far. A START whose first
// argument is 0 starts no such span.
#pragma once

#include "bpf/machine/spans.h"

// Forgets the thread's open span, if it has one, and leaves it in scratch->pairing.span.
static __always_inline bool take_innermost(struct scratch *scratch)
{
	struct span *open = find_open(scratch, PAIR_KEY(scratch));

	if (!open)
		return false;
	copy_bytes(&scratch->pairing.span, piece_size(), open);
	remove_span(scratch, open, PAIR_KEY(scratch));
	return true;
}

static long delete_piece(__u32 index, struct scratch **scratch)
{
	span_delete(*scratch, &(struct span_key){ (*scratch)->pairing.span.id, index + 1 });
	return LOOP_ON;
}

// Returns whether there was one.
SUBPROGRAM int discard_innermost(struct scratch *scratch)
{
	if (!any_question_needs(FEATURE_SINGLE_SPAN | FEATURE_IS_CONTEXT) || !scratch ||
	    !take_innermost(scratch))
		return false;
	loop(further_pieces(scratch->pairing.span.size), delete_piece,
	     &(struct scratch *){ scratch });
	return true;
}

static __always_inline void cancel_span(struct scratch *scratch)
{
	if (discard_innermost(scratch) && plan_needs(scratch, FEATURE_NESTING))
		leave_span(scratch, false);
}

SUBPROGRAM int open_single_span(struct scratch *scratch)
{
	const struct span *before;
	bool has_inner, takes_over;
	struct work work;

	if (!any_question_needs(FEATURE_SINGLE_SPAN) || !work_in(&work, scratch))
		return OUTCOME_NO_SCRATCH;
	before = &scratch->pairing.span;
	has_inner = plan_needs(scratch, FEATURE_INNER_PROBE);
	if (has_inner && !scratch->pairing.place.marks[0]) {
		cancel_span(scratch);
		return OUTCOME_FILTERED;
	}
	if (!discard_innermost(scratch))
		return open_span(scratch, false);
	takes_over = has_inner && before->size && scratch->outcome == OUTCOME_DELIVERED;
	if (takes_over)
		((struct record *)work.record)->time_ns =
			((const struct record *)((const void *)before + head_size()))->time_ns;
	else if (plan_needs(scratch, FEATURE_NESTING))
		leave_span(scratch, false);
	if (has_inner && !plan_needs(scratch, FEATURE_IS_CONTEXT))
		COUNT(scratch, pairs); // so that the earlier START does not count as unmatched
	return open_span(scratch, takes_over);
}

static __always_inline enum outcome note_inner_probe(const struct scratch *scratch)
{
	struct span *open = find_open(scratch, PAIR_KEY(scratch));

	if (!open)
		return OUTCOME_FILTERED;
	open->place.has_seen_inner = true;
	return OUTCOME_STARTED;
}

SUBPROGRAM int close_single_span(struct scratch *scratch)
{
	const struct span *open;

	if (!any_question_needs(FEATURE_SINGLE_SPAN) || !scratch)
		return OUTCOME_NO_SCRATCH;
	if (plan_needs(scratch, FEATURE_INNER_PROBE) &&
	    (!(open = find_open(scratch, PAIR_KEY(scratch))) || !open->place.has_seen_inner))
		return OUTCOME_STARTED;
	if (!take_innermost(scratch))
		return leave_unmatched(scratch);
	COUNT(scratch, pairs);
	return resume_span(scratch);
}

// An exception may have left STARTs behind. One has, if it and the START around it both fired
// deeper in the stack than this END.
static long discard_context(__u32 round, struct scratch **place)
{
	struct scratch *scratch = *place;
	__u64 frame = scratch->pairing.place.frame;
	const struct span *outer;

	(void)round;
	if (!discard_innermost(scratch)) {
		learn_habit(scratch, NULL);
		return LOOP_DONE;
	}
	outer = find_open(scratch, PAIR_KEY(scratch));
	if (scratch->pairing.span.place.frame < frame && outer && outer->place.frame <= frame)
		return LOOP_ON;
	learn_habit(scratch, &scratch->pairing.span);
	return LOOP_DONE;
}

static long discard_overtaken_context(__u32 round, struct scratch **place)
{
	struct scratch *scratch = *place;
	const struct span *open = find_open(scratch, PAIR_KEY(scratch));

	(void)round;
	return open && presume_abandoned(scratch, &open->place) && discard_innermost(scratch)
		       ? LOOP_ON
		       : LOOP_DONE;
}

enum { ABANDONED_MAX = 1 << 16 };

SUBPROGRAM int discard_overtaken_contexts(struct scratch *scratch)
{
	if (any_question_needs(FEATURE_IS_CONTEXT) && scratch)
		loop(ABANDONED_MAX, discard_overtaken_context, &(struct scratch *){ scratch });
	return 0;
}

SUBPROGRAM int close_context(struct scratch *scratch)
{
	if (any_question_needs(FEATURE_IS_CONTEXT) && scratch)
		loop(ABANDONED_MAX, discard_context, &(struct scratch *){ scratch });
	return OUTCOME_FILTERED;
}

// Adds the record of the span that OP_CONTEXT has found to that of the hit.
SUBPROGRAM int append_context(struct scratch *scratch)
{
	struct work work;

	if (!any_question_needs(FEATURE_IN_CONTEXT) || !work_in(&work, scratch))
		return OUTCOME_NO_SCRATCH;
	scratch->pairing.section_start = scratch->cursor;
	scratch->pairing.keeps_pieces = true;
	if (!restore_record(&work))
		return OUTCOME_SPAN_DROPPED;
	mix_word(scratch->hash, scratch->pairing.span.hash[0]);
	mix_word(scratch->hash, scratch->pairing.span.hash[1]);
	return OUTCOME_DELIVERED;
}
