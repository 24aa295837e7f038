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

static __always_inline int append_own_text(const struct work *work, const struct step *step)
{
	__u64 length = at_most(step->detail, settings.string_max);
	char *text = next_text(work);

	if (step->op == OP_COMM)
		length = bpf_probe_read_kernel_str(text, COMM_SIZE,
						   (void *)bpf_get_current_task() +
							   settings.offsets.task_comm) -
			 1;
	else
		bpf_probe_read_kernel(text, length,
				      &control.constants[step->immediate % CONSTANTS_SIZE]);
	return end_text(work, length, 0);
}

// Linux 6.1 allows eight calls deep, so a key's tail is mixed in further out.
enum { PAUSE_FOR_TAIL = 2 };

static __always_inline void note_tail(struct slot *slot, __u64 address, __u64 length)
{
	slot->tail_address = address;
	slot->tail_length = length;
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
	return (step->flags & STEP_LAST ? LOOP_DONE : LOOP_ON) |
	       ((step->flags & STEP_KEY) && slot->tail_address ? PAUSE_FOR_TAIL : 0);
}

static __always_inline int append_string(const struct work *work, struct step *step,
					 struct number address)
{
	bool is_guess = settings.guesses && step->op == OP_GUESS;
	__u64 limit = is_guess ? settings.string_max : step->immediate;
	__u32 start = work->slot->cursor;
	struct record_text *text = record_at(work, start);
	int flags = -1;

	if (address.is_unknown || !(is_guess ? is_worth_guessing(work->slot, step, address.value)
					     : could_be_readable(address.value)))
		return end_text(work, 0, TEXT_UNKNOWN);
	if (!is_guess || was_readable(step, address.value))
		flags = read_present_string(work, address.value, limit);
	if (flags < 0)
		flags = is_guess ? read_unproven(work->slot, step, address.value)
				 : read_by_pages(work->slot, address.value, limit, true);
	if (is_guess && (flags < 0 || !is_printable(work, start) ||
			 is_small_number(step, text, address.value))) {
		work->slot->cursor = start;
		return end_text(work, 0, TEXT_UNKNOWN);
	}
	if (settings.has_expressions && !is_guess && step->detail && text->length == limit)
		flags = (int)(text->flags &= ~TEXT_CUT);
	if (!settings.has_key && !settings.pairs_by_key)
		return flags;
	if (flags == TEXT_CUT && (step->flags & STEP_KEY) && limit == settings.string_max)
		note_tail(work->slot, address.value, 0);
	if (is_guess &&
	    (step->flags & STEP_KEY)) // the same text at another address is the same key
		*(__u64 *)record_at(work, start - sizeof(__u64)) = 0;
	return flags;
}

static __always_inline int append_other_text(const struct work *work, const struct step *step,
					     struct number a, struct number b)
{
	int flags;

	if (a.is_unknown || b.is_unknown)
		return end_text(work, 0, TEXT_UNKNOWN);
	if (step->op != OP_BYTES)
		return append_own_text(work, step);
	flags = read_bytes(work, a.value, b.value);
	if (flags == TEXT_CUT && (step->flags & STEP_KEY))
		note_tail(work->slot, a.value, b.value);
	return flags;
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
	slot->pair[0] = slot->hash[0];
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
	} else if (settings.has_expressions && step->op >= OP_SAME_TEXT) {
		result = compare_texts(slot, step, a, b);
	} else if (step->op >= OP_BYTES) {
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
	if (step->op == OP_LOAD) {
		a.is_unknown =
			a.is_unknown || !copy_in(&loaded, 8 - (step->unused_bits / 8 & 7), a.value);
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
	if (status & PAUSE_FOR_TAIL)
		mix_tail(slot);
	return status & LOOP_DONE ? LOOP_DONE : LOOP_ON;
}

static long run_more_steps(__u32 round, struct slot **slot)
{
	(void)round;
	return finish_round(*slot, run_some_steps(*slot))
		       ? LOOP_DONE
		       : finish_round(*slot, run_some_steps(*slot));
}

__noinline int run_remaining_steps(struct slot *slot, int status)
{
	if (slot && finish_round(slot, status) == LOOP_ON)
		bpf_loop(SITE_STEPS_MAX, run_more_steps, &slot, 0);
	return 0;
}

static __always_inline void run_steps(const struct work *work)
{
	// A second copy of the steps saves a call on each hit, and costs the verifier milliseconds.
	bool is_hottest =
		settings.action == ACTION_STREAM && !settings.pairs && !settings.has_expressions;
	int status = is_hottest ? run_few_steps(work) : run_some_steps(work->slot);

	if (status != LOOP_DONE)
		run_remaining_steps(work->slot, status);
}
