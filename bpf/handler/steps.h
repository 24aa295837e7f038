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

	if (slot->cursor > sizeof(struct record))
		mix_record(slot, sizeof(struct record));
	mix_word(slot->hash, (__u64)salt << 32 | ((struct record *)work->record)->unknown_numbers);
}

// An i386 program's C library takes the thread's first segment descriptor, whose base is in three
// parts.
static __always_inline __u64 thread_base(bool narrow)
{
	__u64 task = bpf_get_current_task();
	__u64 word = kernel_word(
		task + (narrow ? control.offsets.task_tls : control.offsets.task_fs_base));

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

__noinline int append_own_text(struct slot *slot, const struct step *step)
{
	struct work work;
	__u64 length;

	if (!settings.has_expressions || !step || !work_in(&work, slot))
		return TEXT_UNKNOWN;
	if (step->op == OP_COMM) {
		bpf_get_current_comm(next_text(&work), COMM_SIZE);
		return end_text(
			&work,
			bpf_probe_read_kernel_str(next_text(&work), COMM_SIZE, next_text(&work)) -
				1,
			0);
	}
	length = at_most(step->detail, settings.string_max);
	bpf_probe_read_kernel(next_text(&work), length,
			      &control.constants[step->immediate % CONSTANTS_SIZE]);
	return end_text(&work, length, length < step->detail ? TEXT_CUT : 0);
}

static __always_inline struct number run_text_step(const struct work *work, struct step *step,
						   struct number a, struct number b)
{
	struct slot *slot = work->slot;
	__u32 start = slot->cursor;
	int flags;

	if (a.is_unknown || b.is_unknown ||
	    (step->op == OP_GUESS && (IS_TRACEPOINT || !could_be_pointer(a.value))))
		flags = end_text(work, 0, TEXT_UNKNOWN);
	else if (!IS_TRACEPOINT && step->op == OP_GUESS)
		flags = guess_text(slot, step, a.value);
	else if (step->op == OP_STRING)
		flags = read_string(slot, a.value, step->immediate);
	else if (step->op == OP_BYTES)
		flags = read_bytes(slot, a.value, b.value);
	else
		flags = append_own_text(slot, step);
	if (step->flags & STEP_KEY) {
		if (flags == TEXT_CUT &&
		    (step->op != OP_STRING || step->immediate == settings.string_max))
			mix_tail(slot, a.value, b.value);
		// The same text at another address is the same key.
		if (step->op == OP_GUESS && flags != TEXT_UNKNOWN)
			*(__u64 *)record_at(work, start - sizeof(__u64)) = 0;
	}
	return (struct number){ start, (flags & TEXT_UNKNOWN) >> 1 };
}

static __always_inline struct number run_comparison(struct slot *slot, const struct step *step,
						    struct number a, struct number b)
{
	int answer = step->op == OP_GLOB
			     ? matches_glob(slot, a.value, step->immediate, step->detail)
			     : is_same_text(slot, a.value, b.value);

	slot->cursor = a.value;
	return (struct number){ answer, a.is_unknown | b.is_unknown | (__u32)answer >> 31 };
}

static __always_inline long run_control_step(const struct work *work, const struct step *step,
					     struct number a)
{
	struct slot *slot = work->slot;

	if (step->op == OP_PAIR) {
		finish_hash(work, settings.keys_by_process ? slot->pid : 0);
		slot->pair[0] = slot->hash[0];
		slot->pair[1] = slot->hash[1];
		start_fields(work);
		if (a.is_unknown)
			slot->fate = FATE_VALUE_UNKNOWN;
	} else if (step->op == OP_FILTER) {
		if (a.is_unknown || !a.value)
			slot->fate = FATE_FILTERED;
	} else if (!a.is_unknown && !!a.value == (step->op == OP_SKIP_IF_TRUE)) {
		slot->next_step += step->detail;
	}
	return slot->fate != FATE_DELIVERED || (step->flags & STEP_LAST) ? LOOP_DONE : LOOP_ON;
}

static long run_step(__u32 round, struct work *work)
{
	struct slot *slot = work->slot;
	struct step *step = array_item(&steps, slot->next_step++);
	struct number a, b, result;
	__u64 loaded = 0;

	(void)round;
	if (!step)
		return LOOP_DONE;
	a = read_register(slot, step->a);
	b = read_register(slot, step->b);
	if (step->op <= OP_LOAD) {
		result = (struct number){ a.value + (b.value << (step->detail & 63)) +
						  step->immediate,
					  a.is_unknown | b.is_unknown };
		if (step->op == OP_LOAD) {
			result.is_unknown =
				result.is_unknown ||
				!copy_in(&loaded, 8 - (step->unused_bits / 8 & 7), result.value);
			result.value = loaded;
		}
	} else if (step->op == OP_UNKNOWN) {
		result = (struct number){ 0, true };
	} else if (step->op < OP_STRING) {
		result = (struct number){ a.value + context_value(slot, step->op), a.is_unknown };
	} else if (step->op < OP_SAME_TEXT) {
		result = run_text_step(work, step, a, b);
	} else if (step->op >= OP_BOTH) {
		result = step_arithmetic(step, a, b);
	} else if (!settings.has_expressions) {
		return LOOP_DONE;
	} else if (step->op < OP_SKIP_IF_FALSE) {
		result = run_comparison(slot, step, a, b);
	} else {
		return run_control_step(work, step, a);
	}
	result.value = step_narrow(step, result.value);
	slot->registers[step->result % REGISTER_COUNT] = result.value;
	slot->is_unknown[step->result % REGISTER_COUNT] = result.is_unknown;
	if (step->flags & STEP_EMIT) {
		((struct record *)work->record)->unknown_numbers |=
			result.is_unknown << (slot->numbers++ % FIELDS_MAX);
		append_number(work, result.value & ((__u64)result.is_unknown - 1));
	}
	return step->flags & STEP_LAST ? LOOP_DONE : LOOP_ON;
}
