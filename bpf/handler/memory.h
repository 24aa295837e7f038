// Reading the traced process's memory into the record.
#pragma once

#include "bpf/handler/state.h"

static __always_inline bool is_kernel_address(__u64 address)
{
	return IS_TRACEPOINT && (__s64)address < 0;
}

static __always_inline bool could_be_readable(__u64 address)
{
	return address >= TEXT_PAGE; // spares NULL the cost of a fault
}

// Brings in a page that the process has not touched yet, where the handler may sleep.
static __always_inline bool copy_in(void *to, __u64 size, __u64 from)
{
	if (is_kernel_address(from))
		return !bpf_probe_read_kernel(to, size, (void *)from);
	if (!could_be_readable(from))
		return !size;
	if (!bpf_probe_read_user(to, size, (void *)from))
		return true;
	return !IS_TRACEPOINT && !bpf_copy_from_user(to, size, (void *)from);
}

static __always_inline char *next_text(const struct work *work)
{
	return record_at(work, work->slot->cursor) + sizeof(struct record_text);
}

// The padding is zeroed so that equal texts compare and hash alike.
static __always_inline int end_text(const struct work *work, __u64 length, __u32 flags)
{
	struct record_text *text = record_at(work, work->slot->cursor);

	length = at_most(length, settings.string_max);
	*text = (struct record_text){ length, flags };
	*(__u64 *)((char *)(text + 1) + length) = 0;
	work->slot->cursor += sizeof *text + RECORD_ALIGN(length);
	return flags;
}

struct paged_read {
	struct work work;
	__u64 address, limit, stops_at_nul;
};

// slot->at counts the bytes so far; slot->other_at becomes 1 at a NUL.
static long read_page(__u32 page, struct paged_read *read)
{
	struct slot *slot = read->work.slot;
	__u64 done = at_most(slot->at, settings.string_max), from = read->address + done;
	__u64 size = at_most(at_most(TEXT_PAGE - from % TEXT_PAGE, read->limit - done), TEXT_PAGE);
	char *to = next_text(&read->work) + done;
	__u64 length = size;

	(void)page;
	if (!copy_in(to, size, from))
		return LOOP_DONE;
	if (read->stops_at_nul) // copying it onto itself is how BPF measures a string
		length = bpf_probe_read_kernel_str(to, size + 1, to) - 1;
	slot->at += length;
	slot->other_at = length < size;
	return slot->other_at || slot->at >= read->limit ? LOOP_DONE : LOOP_ON;
}

// The slow way: it faults pages in, and keeps what comes before the end of a mapping.
__noinline int read_by_pages(struct slot *slot, __u64 address, __u64 limit, __u64 stops_at_nul)
{
	struct paged_read read = { .address = address,
				   .limit = limit + stops_at_nul,
				   .stops_at_nul = stops_at_nul };

	if (!work_in(&read.work, slot))
		return TEXT_UNKNOWN;
	slot->at = slot->other_at = 0;
	bpf_loop(settings.string_max / TEXT_PAGE + 2, read_page, &read, 0);
	if (slot->other_at)
		return end_text(&read.work, slot->at, 0);
	return end_text(&read.work, at_most(slot->at, limit), slot->at ? TEXT_CUT : TEXT_UNKNOWN);
}

// Appends the string if all of it is in memory now, and returns its text flags; otherwise -1.
static __always_inline int read_present_string(const struct work *work, __u64 address, __u64 limit)
{
	// One byte more tells a string of just that length from a longer one.
	__u64 size = at_most(limit, settings.string_max) + 2;
	long copied = is_kernel_address(address)
			      ? bpf_probe_read_kernel_str(next_text(work), size, (void *)address)
			      : bpf_probe_read_user_str(next_text(work), size, (void *)address);

	if (copied <= 0)
		return -1;
	return (__u64)copied == size ? end_text(work, limit, TEXT_CUT)
				     : end_text(work, copied - 1, 0);
}

static __always_inline int read_bytes(const struct work *work, __u64 address, __u64 length)
{
	__u64 size = at_most(length, settings.string_max);

	if ((__s64)length < 0)
		return end_text(work, 0, TEXT_UNKNOWN);
	if (copy_in(next_text(work), size, address))
		return end_text(work, size, size < length ? TEXT_CUT : 0);
	return read_by_pages(work->slot, address, size, false);
}

static long copy_stack_page(__u32 page, struct paged_read *read)
{
	struct slot *slot = read->work.slot;
	__u64 from = read->address + slot->at;
	__u64 size = at_most(TEXT_PAGE - from % TEXT_PAGE, STACK_BYTES_MAX - slot->at);

	(void)page;
	if (bpf_probe_read_user(record_at(&read->work, slot->cursor + slot->at),
				at_most(size, TEXT_PAGE), (void *)from))
		return LOOP_DONE;
	slot->at += size;
	return slot->at < STACK_BYTES_MAX ? LOOP_ON : LOOP_DONE;
}

// Expects the user-space registers in the slot.
__noinline int append_stack(struct slot *slot)
{
	struct paged_read read = {};
	struct record_stack *stack;

	if (!settings.has_stack || !work_in(&read.work, slot))
		return 0;
	stack = record_at(&read.work, slot->cursor);
	bpf_probe_read_kernel(stack->registers, sizeof stack->registers, slot->registers);
	read.address = slot->registers[MACHINE_SP];
	slot->cursor += sizeof *stack;
	slot->at = 0;
	bpf_loop(STACK_BYTES_MAX / TEXT_PAGE + 1, copy_stack_page, &read, 0);
	stack->size = slot->at;
	slot->cursor += RECORD_ALIGN(slot->at);
	return 0;
}
