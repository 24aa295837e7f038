// The steps that need both ends of a span. They follow END's own steps in its plan, and add to
// END's part of the record. They only compute, so they need no call: Linux 6.1 has no depth left
// for one.
#pragma once

#include "bpf/machine/steps.h"

// An END may try several STARTs, and each begins from here.
static __always_inline void remember_end(const struct work *work, const struct plan_header *plan)
{
	struct scratch *scratch = work->scratch;

	scratch->pairing.end = (struct end_section){
		.hash = { scratch->hash[0], scratch->hash[1] },
		.cursor = scratch->cursor,
		.number_count = scratch->number_count,
		.unknown_numbers = ((struct record *)work->record)->unknown_numbers,
		.next_step = scratch->next_step,
		.past_steps = scratch->plan_index + 1 + plan->step_count,
	};
}

static long run_late_step(__u32 round, struct work *work)
{
	struct scratch *scratch = work->scratch;
	const struct step *step = step_at(scratch->next_step);
	struct number a = read_register(scratch, step->a), b = read_register(scratch, step->b);

	(void)round;
	if (scratch->next_step++ >= scratch->pairing.end.past_steps)
		return LOOP_DONE;
	if (step->op >= OP_LAND) {
		a = step_arithmetic(step, a, b);
	} else if (step->op == OP_LITERAL) {
		mix_word(scratch->hash, a.is_unknown ? ~0ULL : step->immediate);
		a = text_result(0, a.is_unknown ? end_text(work, 0, TEXT_UNKNOWN)
						: append_literal(work, step, b.value));
	} else if (step->op == OP_CARRIED) {
		a = carried_number(scratch, step);
	} else if (step->op > OP_FILTER) {
		a.is_unknown = true;
	} else if (step->op > OP_GUESS) {
		return run_branch(scratch, step, a) ? LOOP_DONE : LOOP_ON;
	} else {
		a = sum_of(scratch, step, a);
	}
	set_result(work, step, a);
	if (step->flags & STEP_EMIT)
		mix_word(scratch->hash, step_narrow(step, a.value) & ((__u64)a.is_unknown - 1));
	return LOOP_ON;
}

// Given the duration, and the START in scratch->pairing.span. Returns whether the span passes the
// filter.
static __always_inline bool complete_end(struct work *work)
{
	struct scratch *scratch = work->scratch;
	const struct end_section *end = &scratch->pairing.end;
	struct record *record = work->record;
	__u32 outcome = scratch->outcome;
	bool is_filtered;

	scratch->cursor = end->cursor;
	scratch->number_count = end->number_count;
	scratch->next_step = end->next_step;
	record->unknown_numbers = end->unknown_numbers;
	mix_word(scratch->hash, end->hash[0]);
	mix_word(scratch->hash, end->hash[1]);
	if (any_question_needs(FEATURE_CARRIED))
		scratch->carried[0] = scratch->pairing.span.carried;
	scratch->outcome = OUTCOME_DELIVERED;
	loop(end->past_steps - end->next_step, run_late_step, work);
	mix_word(scratch->hash, record->unknown_numbers);
	is_filtered = scratch->outcome == OUTCOME_FILTERED;
	scratch->outcome = outcome;
	return !is_filtered;
}
