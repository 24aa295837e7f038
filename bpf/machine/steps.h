// Runs a site's steps, which fill the record.
#pragma once

#include "bpf/arithmetic.h"
#include "bpf/machine/calls.h"
#include "bpf/machine/compare.h"
#include "bpf/machine/guess.h"
#include "bpf/machine/keys.h"
#include "bpf/machine/recent.h"
#include "bpf/machine/shape.h"
#include "bpf/machine/span_store.h"

static __always_inline struct number read_register(const struct scratch *scratch, __u8 index)
{
	return (struct number){ scratch->registers[index % REGISTER_COUNT],
				scratch->is_unknown[index % REGISTER_COUNT] };
}

static __always_inline void start_fields(const struct work *work)
{
	((struct record *)work->record)->unknown_numbers = 0;
	work->scratch->cursor = sizeof(struct record);
	work->scratch->number_count = 0;
	work->scratch->hash[0] = settings.seeds[1];
	work->scratch->hash[1] = settings.seeds[0];
}

static __always_inline __u64 context_value(const struct scratch *scratch, __u8 op)
{
	switch (op) {
	case OP_PID:
		return scratch->pid;
	case OP_TID:
		return scratch->tid;
	case OP_UID:
		return current_uid();
	case OP_CPU:
		return current_cpu();
	default:
		return thread_base(op == OP_THREAD_BASE_32);
	}
}

// Hashing the rest of a key that was cut takes several calls, and Linux 6.1 allows only eight deep.
// So a step adds this bit to its LOOP_ON or LOOP_DONE, and leaves that work to an outer function.
// The same goes for making a shape.
enum { PAUSE_FOR_CUT_KEY = 2, PAUSE_FOR_SHAPE = 4 };

static __always_inline int note_cut(struct scratch *scratch, const struct step *step, int flags)
{
	if (any_question_needs(FEATURE_KEY | FEATURE_PAIR_BY_KEY) && flags == TEXT_CUT &&
	    (step->flags & STEP_KEY))
		scratch->has_cut_key = true;
	return flags;
}

static __always_inline void note_mark(struct scratch *scratch, struct number mark)
{
	__u64 index = at_most(scratch->pairing.mark_count++, MARKS - 1);

	scratch->pairing.place.marks[index] = mark.value;
	scratch->pairing.place.known_marks |= (mark.is_unknown ^ 1) << index;
}

static __always_inline void emit_number(const struct work *work, struct number number)
{
	((struct record *)work->record)->unknown_numbers |=
		(__u32)number.is_unknown << (work->scratch->number_count++ % FIELDS_MAX);
	append_number(work, number.value & ((__u64)number.is_unknown - 1));
}

static __always_inline long set_result(const struct work *work, const struct step *step,
				       struct number result)
{
	struct scratch *scratch = work->scratch;

	result.value = step_narrow(step, result.value);
	scratch->registers[step->result % REGISTER_COUNT] = result.value;
	scratch->is_unknown[step->result % REGISTER_COUNT] = result.is_unknown;
	if (step->flags & STEP_EMIT)
		emit_number(work, result);
	if (any_question_needs(FEATURE_PAIR_IN_THREAD) && (step->flags & STEP_MARK))
		note_mark(scratch, result);
	return step->flags & STEP_LAST ? LOOP_DONE : LOOP_ON;
}

static __always_inline long pause_if_cut(const struct scratch *scratch)
{
	return any_question_needs(FEATURE_KEY | FEATURE_PAIR_BY_KEY)
		       ? scratch->has_cut_key * PAUSE_FOR_CUT_KEY
		       : 0;
}

static __always_inline int append_string(const struct work *work, const struct step *step,
					 struct number address, bool is_guess, bool tries_constants)
{
	__u64 room = step->immediate;
	struct scratch *scratch = work->scratch;
	__u32 start = scratch->cursor;
	int flags;

	if (address.is_unknown || !could_be_readable(address.value) ||
	    (is_guess && guess_type_of(step) == GUESS_NUMBER))
		return end_text(work, 0, TEXT_UNKNOWN);
	if (is_guess && guess_type_of(step) != GUESS_TEXT)
		return note_cut(scratch, step, read_guess(scratch, step, address.value));
	flags = IS_SHARED ? read_string_once(work, address.value, room)
			  : read_present_string(work, address.value, room, tries_constants);
	if (flags < 0)
		flags = read_string_with_care(scratch, address.value, room);
	if (!any_question_needs(FEATURE_KEY | FEATURE_PAIR_BY_KEY) || !(step->flags & STEP_KEY))
		return flags;
	if (flags == TEXT_CUT)
		set_source(scratch,
			   (struct text_source){ address.value, UNBOUNDED, .stops_at_nul = true });
	if (is_guess && flags != TEXT_UNKNOWN) // the same text at another address is the same key
		*(loose_u64 *)record_at(work, start - sizeof(__u64)) = 0;
	return note_cut(scratch, step, flags);
}

static __always_inline int append_comm(const struct work *work, const struct step *step, __u64 size)
{
	loose_u64 *words = (loose_u64 *)next_text(work);
	__u64 length;

	copy_comm(words);
	length = length_in_word(words[0]);
	length += length / 8 * length_in_word(words[1]);
	return end_text(work, at_most(size, step->read_mode & READ_TO_NUL ? length : COMM_SIZE), 0);
}

static __always_inline int append_literal(const struct work *work, const struct step *step,
					  __u64 size)
{
	const void *from = &control.constants[step->immediate % CONSTANTS_SIZE];

	size = at_most(size, settings.string_max);
	if (size <= SHORT_TEXT_MAX)
		copy_short_text((loose_u64 *)next_text(work), from);
	else
		copy_bytes(next_text(work), size, from);
	return end_text(
		work,
		step->read_mode & READ_TO_NUL ? length_before_nul(next_text(work), size) : size, 0);
}

static __always_inline int append_other_text(const struct work *work, const struct step *step,
					     struct number a, struct number b)
{
	if (a.is_unknown || b.is_unknown || (__s64)b.value < 0)
		return end_text(work, 0, TEXT_UNKNOWN);
	if (step->op == OP_APPEND_NUMBER) {
		*(loose_u64 *)next_text(work) = a.value;
		return end_text(work,
				step->read_mode ? at_most(length_in_word(a.value), b.value)
						: sizeof a.value,
				0);
	}
	if (any_question_needs(FEATURE_EXPRESSIONS) && step->op != OP_READ)
		return step->op == OP_COMM ? append_comm(work, step, b.value)
					   : append_literal(work, step, b.value);
	set_source(work->scratch,
		   (struct text_source){ a.value, b.value,
					 step->read_mode & (READ_UTF16 | READ_UTF32),
					 .stops_at_nul = step->read_mode & READ_TO_NUL });
	return note_cut(work->scratch, step, read_text(work, step->immediate));
}

static __always_inline struct number text_result(__u32 start, int flags)
{
	return (struct number){ start, (flags & TEXT_UNKNOWN) >> 1 };
}

static __always_inline struct number compare_texts(const struct work *work, const struct step *step,
						   struct number a, struct number b)
{
	int answer = step->op == OP_GLOB
			     ? matches_glob(work, a.value, step->immediate, step->glob_length)
			     : is_same_text(work, a.value, b.value);

	work->scratch->cursor = a.value;
	return (struct number){ answer, a.is_unknown | b.is_unknown | (__u32)answer >> 31 };
}

static __always_inline void take_pair_key(const struct work *work, struct number key)
{
	struct scratch *scratch = work->scratch;

	finish_hash(work, plan_needs(scratch, FEATURE_PAIR_KEY_IN_PROCESS) ? scratch->pid : 0);
	scratch->pairing.key.id = scratch->hash[0] + scratch->pairing.stem;
	scratch->pairing.key.piece = scratch->hash[1];
	start_fields(work);
	if (key.is_unknown)
		scratch->outcome = OUTCOME_VALUE_UNKNOWN;
}

static __always_inline struct number carried_number(const struct scratch *scratch,
						    const struct step *step)
{
	const struct carried_numbers *carried =
		&scratch->carried[step->immediate / CARRIED_MAX % 2];

	return (struct number){ carried->values[step->immediate % CARRIED_MAX],
				carried->is_unknown[step->immediate % CARRIED_MAX] };
}

// Leaves the thread's innermost span of --during in scratch->pairing.span.
static __always_inline bool find_context(struct scratch *scratch)
{
	const struct span *context = running_context(scratch);

	if (!context || !context->size)
		return false;
	copy_bytes(&scratch->pairing.span, piece_size(), context);
	if (any_question_needs(FEATURE_CARRIED))
		scratch->carried[0] = scratch->pairing.span.carried;
	return true;
}

// The steps that keep a number beyond the registers, or fetch one from there.
SUBPROGRAM int run_keeping_step(struct scratch *scratch, const struct step *step)
{
	struct carried_numbers *carried;
	struct number a;
	struct work work;

	if (!step || !work_in(&work, scratch))
		return LOOP_DONE;
	a = read_register(scratch, step->a);
	if (step->op == OP_CARRIED)
		return set_result(&work, step, carried_number(scratch, step));
	if (step->op == OP_CARRY) {
		carried = &scratch->carried[step->immediate / CARRIED_MAX % 2];
		carried->values[step->immediate % CARRIED_MAX] = a.value;
		carried->is_unknown[step->immediate % CARRIED_MAX] = a.is_unknown;
	} else if (step->op == OP_SET_EXTRA) {
		scratch->extras[at_most(step->immediate, EXTRAS_MAX - 1)] = a.value;
		scratch->signed_extras |= (step->flags & STEP_SIGNED) << (step->immediate & 31);
		scratch->is_extra_unknown |= a.is_unknown;
	} else if (any_question_needs(FEATURE_IN_CONTEXT) && !find_context(scratch)) {
		scratch->outcome = OUTCOME_FILTERED;
		return LOOP_DONE;
	}
	return step->flags & STEP_LAST ? LOOP_DONE : LOOP_ON;
}

SUBPROGRAM int run_rare_step(struct scratch *scratch, const struct step *step)
{
	struct number a, b, result = { 0, true };
	struct work work;

	if (!step || !work_in(&work, scratch))
		return LOOP_DONE;
	a = read_register(scratch, step->a);
	b = read_register(scratch, step->b);
	if (!IS_SHARED && step->op >= OP_LAND) {
		result = step_arithmetic(step, a, b);
	} else if (any_question_needs(FEATURE_PAIR_BY_KEY) && step->op == OP_PAIR) {
		take_pair_key(&work, a);
		return a.is_unknown || (step->flags & STEP_LAST) ? LOOP_DONE : LOOP_ON;
	} else if (any_question_needs(FEATURE_COMPARE_TEXTS) && step->op >= OP_SAME_TEXT) {
		result = compare_texts(&work, step, a, b);
	} else if (step->op >= OP_READ) {
		__u32 start = scratch->cursor;

		result = text_result(start, append_other_text(&work, step, a, b));
	} else if (any_question_needs(FEATURE_CALLS) && step->op >= OP_GOROUTINE) {
		result = (struct number){ run_call_step(scratch, step, a.value, b.value), false };
		if (scratch->outcome == OUTCOME_NO_HIT)
			return LOOP_DONE;
	} else if (any_question_needs(FEATURE_CARRIED | FEATURE_MORE_SUMS | FEATURE_IN_CONTEXT) &&
		   step->op >= OP_CARRY) {
		return run_keeping_step(scratch, step);
	} else if (step->op != OP_UNKNOWN) {
		result =
			(struct number){ a.value + context_value(scratch, step->op), a.is_unknown };
	}
	return set_result(&work, step, result) | pause_if_cut(scratch);
}

static __always_inline long run_branch(struct scratch *scratch, const struct step *step,
				       struct number a)
{
	if (step->op == OP_FILTER && (a.is_unknown || !a.value)) {
		scratch->outcome = OUTCOME_FILTERED;
		return LOOP_DONE;
	}
	if (step->op != OP_FILTER && !a.is_unknown && !!a.value == (step->op == OP_SKIP_IF_TRUE))
		scratch->next_step += step->skip_count;
	return step->flags & STEP_LAST ? LOOP_DONE : LOOP_ON;
}

static __always_inline struct number sum_of(const struct scratch *scratch, const struct step *step,
					    struct number a)
{
	struct number b = read_register(scratch, step->b);

	return (struct number){ step_sum(step, a.value, b.value), a.is_unknown | b.is_unknown };
}

static __always_inline struct number load_number(const struct work *work, const struct step *step,
						 __u64 address)
{
	__u64 size = step_load_size(step), loaded = 0;
	bool is_read;

	if (copy_if_present(&loaded, size, address))
		return (struct number){ loaded, false };
	is_read = load_with_care(work->scratch, address, size);
	return (struct number){ *(loose_u64 *)next_text(work), !is_read };
}

// With several questions a hit has many steps, so more kinds of them run without a call.
static __always_inline long run_step(const struct work *work, bool tries_constants)
{
	struct scratch *scratch = work->scratch;
	const struct step *step = step_at(scratch->next_step++);
	struct number a = read_register(scratch, step->a);
	__u32 start = scratch->cursor;
	__u8 op = step->op;
	long pause = 0;

	if (IS_SHARED && op >= OP_LAND) {
		a = step_arithmetic(step, a, read_register(scratch, step->b));
	} else if (IS_SHARED && (op == OP_PID || op == OP_TID)) {
		a.value += op == OP_PID ? scratch->pid : scratch->tid;
	} else if (any_question_needs(FEATURE_SHAPE) && op == OP_SHAPE) {
		pause = PAUSE_FOR_SHAPE;
	} else if (op > OP_FILTER) {
		return run_rare_step(scratch, step);
	} else if (any_question_needs(FEATURE_EXPRESSIONS) && op > OP_GUESS) {
		return run_branch(scratch, step, a);
	} else if (op > OP_LOAD) {
		bool is_guess = any_question_needs(FEATURE_GUESS) && op == OP_GUESS;

		if (is_guess)
			emit_number(work, a);
		a = text_result(start, append_string(work, step, a, is_guess, tries_constants));
		pause = pause_if_cut(scratch);
	} else {
		a = sum_of(scratch, step, a);
		if (op == OP_LOAD && !a.is_unknown)
			a = load_number(work, step, a.value);
	}
	return set_result(work, step, a) | pause;
}

// The verifier walks the loop once for each step, so a round has few. Kept constants add
// half again to that, so only the steps that run_steps inlines try them.
static __always_inline int run_round(const struct work *work, bool tries_constants)
{
	enum { STEPS_PER_ROUND = IS_SHARED ? 6 : 4 };
	int status = LOOP_ON;

	NO_UNROLL
	for (int i = 0; i < STEPS_PER_ROUND && status == LOOP_ON; i++) {
		begin_turn();
		status = run_step(work, tries_constants);
	}
	return status;
}

SUBPROGRAM int run_some_steps(struct scratch *scratch)
{
	struct work work;

	return work_in(&work, scratch) ? run_round(&work, false) : LOOP_DONE;
}

static __always_inline long finish_round(struct scratch *scratch, int status)
{
	if (any_question_needs(FEATURE_KEY | FEATURE_PAIR_BY_KEY) && (status & PAUSE_FOR_CUT_KEY))
		mix_cut_key(scratch);
	if (any_question_needs(FEATURE_SHAPE) && (status & PAUSE_FOR_SHAPE))
		shape_text(scratch);
	return status & LOOP_DONE ? LOOP_DONE : LOOP_ON;
}

static long run_more_steps(__u32 round, struct scratch **scratch)
{
	(void)round;
	return finish_round(*scratch, run_some_steps(*scratch))
		       ? LOOP_DONE
		       : finish_round(*scratch, run_some_steps(*scratch));
}

// Runs the first two steps if they are a string and a sum, which is all that many summaries have.
static __always_inline int run_simple_steps(const struct work *work)
{
	struct scratch *scratch = work->scratch;
	const struct step *step = step_at(scratch->next_step);
	int status = LOOP_ON;

	if (step->op == OP_STRING) {
		__u32 start = scratch->cursor;
		int flags = append_string(work, step, read_register(scratch, step->a), false, true);

		status = set_result(work, step, text_result(start, flags)) | pause_if_cut(scratch);
		step = step_at(++scratch->next_step);
	}
	if (status == LOOP_ON && step->op == OP_SUM) {
		status = set_result(work, step,
				    sum_of(scratch, step, read_register(scratch, step->a)));
		scratch->next_step++;
	}
	return status;
}

// Inlining steps saves a call on each hit. But inlining a whole round costs the verifier
// milliseconds, so that is done only for a plain stream.
static __always_inline void run_steps(const struct work *work)
{
	bool is_only_table = (POSSIBLE_FEATURES & (FEATURE_KEY | FEATURE_STREAM)) == FEATURE_KEY;
	bool is_plain_stream =
		!(POSSIBLE_FEATURES & FEATURE_KEY) && !any_question_needs(FEATURE_EXPRESSIONS);
	int status = is_only_table ? run_simple_steps(work) : LOOP_ON;

	if (status == LOOP_ON)
		status = is_plain_stream ? run_round(work, true) : run_some_steps(work->scratch);
	if (finish_round(work->scratch, status) == LOOP_ON)
		loop(PLAN_STEPS_MAX, run_more_steps, &(struct scratch *){ work->scratch });
}
