// Runs a site's steps, which fill the record.
#pragma once

#include "bpf/arithmetic.h"
#include "bpf/handler/compare.h"
#include "bpf/handler/guess.h"

static __always_inline struct number read_register(const struct slot *slot, __u8 index)
{
	return (struct number){ slot->registers[index % REGISTER_COUNT],
				slot->is_unknown[index % REGISTER_COUNT] };
}

static __always_inline void start_fields(const struct work *work)
{
	((struct record *)work->record)->unknown_numbers = 0;
	work->slot->cursor = sizeof(struct record);
	work->slot->numbers = 0;
	work->slot->hash[0] = settings.seeds[1];
	work->slot->hash[1] = settings.seeds[0];
}

static __always_inline void finish_hash(const struct work *work, __u32 salt)
{
	struct slot *slot = work->slot;

	slot->at = sizeof(struct record);
	if (mix_words(work) == LOOP_ON)
		mix_record(slot, slot->at);
	mix_word(slot->hash, (__u64)salt << 32 | ((struct record *)work->record)->unknown_numbers);
}

// An i386 program's C library takes the thread's first segment descriptor, whose base is in three
// parts.
static __always_inline __u64 thread_base(bool narrow)
{
	__u64 task = bpf_get_current_task();
	__u64 word = kernel_word(
		task + (narrow ? settings.offsets.task_tls : settings.offsets.task_fs_base));

	return narrow ? (word >> 16 & 0xffffff) | word >> 56 << 24 : word;
}

static __always_inline __u64 context_value(const struct slot *slot, __u8 op)
{
	switch (op) {
	case OP_PID:
		return slot->pid;
	case OP_TID:
		return slot->tid;
	case OP_UID:
		return (__u32)bpf_get_current_uid_gid();
	case OP_CPU:
		return bpf_get_smp_processor_id();
	default:
		return thread_base(op == OP_THREAD_BASE_32);
	}
}

// Linux 6.1 allows eight calls deep, so a key that was cut is mixed in further out.
enum { PAUSE_FOR_CUT_KEY = 2 };

static __always_inline int note_cut(struct slot *slot, const struct step *step, int flags)
{
	if ((settings.has_key || settings.pairs_by_key) && flags == TEXT_CUT &&
	    (step->flags & STEP_KEY))
		slot->has_cut_key = true;
	return flags;
}

static __always_inline void note_mark(struct slot *slot, struct number mark)
{
	__u64 index = at_most(slot->mark_count++, MARKS - 1);

	slot->place.marks[index] = mark.value;
	slot->place.known_marks |= (mark.is_unknown ^ 1) << index;
}

static __always_inline long set_result(const struct work *work, const struct step *step,
				       struct number result)
{
	struct slot *slot = work->slot;

	result.value = step_narrow(step, result.value);
	slot->registers[step->result % REGISTER_COUNT] = result.value;
	slot->is_unknown[step->result % REGISTER_COUNT] = result.is_unknown;
	if (step->flags & STEP_EMIT) {
		((struct record *)work->record)->unknown_numbers |=
			result.is_unknown << (slot->numbers++ % FIELDS_MAX);
		append_number(work, result.value & ((__u64)result.is_unknown - 1));
	}
	if (pairs_in_thread() && (step->flags & STEP_MARK))
		note_mark(slot, result);
	return (step->flags & STEP_LAST ? LOOP_DONE : LOOP_ON) |
	       (settings.has_key || settings.pairs_by_key ? slot->has_cut_key * PAUSE_FOR_CUT_KEY
							  : 0);
}

__noinline int read_string_with_care(struct slot *slot, __u64 address, __u64 room)
{
	struct work work;

	if (!work_in(&work, slot))
		return TEXT_UNKNOWN;
	set_source(slot, (struct text_source){ address, UNBOUNDED, .stops_at_nul = true });
	return read_text(&work, room);
}

static __always_inline int append_string(const struct work *work, struct step *step,
					 struct number address)
{
	bool is_guess = settings.guesses && step->op == OP_GUESS;
	__u64 room = is_guess ? settings.string_max : step->immediate;
	struct slot *slot = work->slot;
	__u32 start = slot->cursor;
	int flags;

	if (address.is_unknown || !could_be_readable(address.value) ||
	    (is_guess && verdict_on(step) == VERDICT_NUMBER))
		return end_text(work, 0, TEXT_UNKNOWN);
	if (is_guess && verdict_on(step) != VERDICT_TEXT)
		return note_cut(slot, step, read_guess(slot, step, address.value));
	if ((flags = read_present_string(work, address.value, room)) < 0)
		flags = read_string_with_care(slot, address.value, room);
	if (!(settings.has_key || settings.pairs_by_key) || !(step->flags & STEP_KEY))
		return flags;
	if (flags == TEXT_CUT)
		set_source(slot,
			   (struct text_source){ address.value, UNBOUNDED, .stops_at_nul = true });
	if (is_guess && flags != TEXT_UNKNOWN) // the same text at another address is the same key
		*(__u64 *)record_at(work, start - sizeof(__u64)) = 0;
	return note_cut(slot, step, flags);
}

static __always_inline int append_own_text(const struct work *work, const struct step *step,
					   __u64 size)
{
	const void *from = step->op == OP_COMM
				   ? (void *)bpf_get_current_task() + settings.offsets.task_comm
				   : &control.constants[step->immediate % CONSTANTS_SIZE];

	size = at_most(size, settings.string_max);
	bpf_probe_read_kernel(next_text(work), size, from);
	return end_text(
		work, step->detail & READ_TO_NUL ? length_before_nul(next_text(work), size) : size,
		0);
}

static __always_inline int append_other_text(const struct work *work, const struct step *step,
					     struct number a, struct number b)
{
	if (a.is_unknown || b.is_unknown || (__s64)b.value < 0)
		return end_text(work, 0, TEXT_UNKNOWN);
	if (step->op != OP_READ)
		return settings.has_expressions ? append_own_text(work, step, b.value) : 0;
	set_source(work->slot,
		   (struct text_source){ a.value, b.value, step->detail & (READ_UTF16 | READ_UTF32),
					 .stops_at_nul = step->detail & READ_TO_NUL });
	return note_cut(work->slot, step, read_text(work, settings.string_max));
}

static __always_inline struct number text_result(__u32 start, int flags)
{
	return (struct number){ start, (flags & TEXT_UNKNOWN) >> 1 };
}

static __always_inline struct number compare_texts(struct slot *slot, const struct step *step,
						   struct number a, struct number b)
{
	int answer = step->op == OP_GLOB
			     ? matches_glob(slot, a.value, step->immediate, step->detail)
			     : is_same_text(slot, a.value, b.value);

	slot->cursor = a.value;
	return (struct number){ answer, a.is_unknown | b.is_unknown | (__u32)answer >> 31 };
}

static __always_inline void take_pair_key(const struct work *work, struct number key)
{
	struct slot *slot = work->slot;

	finish_hash(work, settings.keys_by_process ? slot->pid : 0);
	slot->pair[0] = slot->hash[0] + slot->stem;
	slot->pair[1] = slot->hash[1];
	start_fields(work);
	if (key.is_unknown)
		slot->fate = FATE_VALUE_UNKNOWN;
}

__noinline int run_rare_step(struct slot *slot, const struct step *step)
{
	struct number a, b, result = { 0, true };
	struct work work;

	if (!step || !work_in(&work, slot))
		return LOOP_DONE;
	a = read_register(slot, step->a);
	b = read_register(slot, step->b);
	if (step->op >= OP_BOTH) {
		result = step_arithmetic(step, a, b);
	} else if (settings.pairs_by_key && step->op == OP_PAIR) {
		take_pair_key(&work, a);
		return a.is_unknown || (step->flags & STEP_LAST) ? LOOP_DONE : LOOP_ON;
	} else if (settings.compares_texts && step->op >= OP_SAME_TEXT) {
		result = compare_texts(slot, step, a, b);
	} else if (step->op >= OP_READ) {
		__u32 start = slot->cursor;

		result = text_result(start, append_other_text(&work, step, a, b));
	} else if (step->op != OP_UNKNOWN) {
		result = (struct number){ a.value + context_value(slot, step->op), a.is_unknown };
	}
	return set_result(&work, step, result);
}

static __always_inline long run_branch(struct slot *slot, const struct step *step, struct number a)
{
	if (step->op == OP_FILTER && (a.is_unknown || !a.value)) {
		slot->fate = FATE_FILTERED;
		return LOOP_DONE;
	}
	if (step->op != OP_FILTER && !a.is_unknown && !!a.value == (step->op == OP_SKIP_IF_TRUE))
		slot->next_step += step->detail;
	return step->flags & STEP_LAST ? LOOP_DONE : LOOP_ON;
}

static __always_inline long run_step(const struct work *work)
{
	struct slot *slot = work->slot;
	struct step *step = array_item(&steps, slot->next_step++);
	__u32 start = slot->cursor;
	struct number a, b;
	__u64 loaded = 0;

	if (!step)
		return LOOP_DONE;
	if (step->op > OP_FILTER)
		return run_rare_step(slot, step);
	a = read_register(slot, step->a);
	if (settings.has_expressions && step->op > OP_GUESS)
		return run_branch(slot, step, a);
	if (step->op > OP_LOAD) {
		a = text_result(start, append_string(work, step, a));
	} else {
		b = read_register(slot, step->b);
		a.value += (b.value << (step->detail & 63)) + step->immediate;
		a.is_unknown |= b.is_unknown;
	}
	if (step->op == OP_LOAD && !a.is_unknown) {
		__u64 size = 8 - (step->unused_bits / 8 & 7);

		if (!copy_if_present(&loaded, size, a.value)) {
			a.is_unknown = !load_with_care(slot, a.value, size);
			loaded = slot->loaded;
		}
		a.value = loaded;
	}
	return set_result(work, step, a);
}

// The verifier walks the loop once for each round, so there are few.
static __always_inline int run_few_steps(const struct work *work)
{
	enum { ROUNDS = 4 };
	int status = LOOP_ON;

#pragma clang loop unroll(disable)
	for (int round = 0; round < ROUNDS && status == LOOP_ON; round++)
		status = run_step(work);
	return status;
}

__noinline int run_some_steps(struct slot *slot)
{
	struct work work;

	return work_in(&work, slot) ? run_few_steps(&work) : LOOP_DONE;
}

static __always_inline long finish_round(struct slot *slot, int status)
{
	if (status & PAUSE_FOR_CUT_KEY)
		mix_cut_key(slot);
	return status & LOOP_DONE ? LOOP_DONE : LOOP_ON;
}

static long run_more_steps(__u32 round, struct slot **slot)
{
	(void)round;
	return finish_round(*slot, run_some_steps(*slot))
		       ? LOOP_DONE
		       : finish_round(*slot, run_some_steps(*slot));
}

static __always_inline void run_steps(const struct work *work)
{
	// A second copy of the steps saves a call on each hit, and costs the verifier milliseconds.
	bool is_hottest =
		settings.action == ACTION_STREAM && !settings.pairs && !settings.has_expressions;
	int status = is_hottest ? run_few_steps(work) : run_some_steps(work->slot);

	if (finish_round(work->slot, status) == LOOP_ON)
		bpf_loop(SITE_STEPS_MAX, run_more_steps, &(struct slot *){ work->slot }, 0);
}
