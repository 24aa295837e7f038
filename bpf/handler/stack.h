// Copies the user stack into the record, for user space to unwind.
#pragma once

#include "bpf/handler/compare.h"

static long copy_stack_page(__u32 page, struct work *work)
{
	struct slot *slot = work->slot;
	__u64 from = slot->registers[MACHINE_SP] + slot->at;
	__u64 size = at_most(TEXT_PAGE - from % TEXT_PAGE, STACK_BYTES_MAX - slot->at);

	(void)page;
	if (bpf_probe_read_user(record_at(work, slot->cursor + slot->at), at_most(size, TEXT_PAGE),
				(void *)from))
		return LOOP_DONE;
	slot->at += size;
	return slot->at < STACK_BYTES_MAX ? LOOP_ON : LOOP_DONE;
}

// Expects the user-space registers in the slot.
__noinline int append_stack(struct slot *slot)
{
	struct record_stack *stack;
	struct work work;

	if (!settings.has_stack || !work_in(&work, slot))
		return 0;
	if (settings.has_key)
		((struct record *)work.record)->stack_offset = slot->cursor;
	stack = record_at(&work, slot->cursor);
	bpf_probe_read_kernel(stack->registers, sizeof stack->registers, slot->registers);
	slot->cursor += sizeof *stack;
	slot->at = 0;
	bpf_loop(STACK_BYTES_MAX / TEXT_PAGE + 1, copy_stack_page, &work, 0);
	stack->size = slot->at;
	slot->cursor += RECORD_ALIGN(slot->at);
	return 0;
}

static __always_inline bool is_in(const struct mapped_range *range, __u64 address)
{
	return address - range->start < range->size;
}

static __always_inline struct mapped_range range_of(const struct mapping *mapping)
{
	return (struct mapped_range){ mapping->start, mapping->end - mapping->start };
}

// Mixes in the word at slot->at if it points to code or into the copied stack. A pointer's upper
// bits may hold a signature.
static long mix_stack_word(__u32 round, struct work *work)
{
	struct slot *slot = work->slot;
	__u32 start = ((struct record *)work->record)->stack_offset;
	const struct record_stack *stack = record_at(work, start);
	const __u64 *words = record_at(work, slot->at);
	__u64 sp = stack->registers[MACHINE_SP], is_wide = sp >> 32 != 0;
	__u64 word = *words & (is_wide ? (1ULL << 48) - 1 : ~0U);
	__u64 position = (__u64)(slot->at - start) << 48;
	struct mapping mapping;

	(void)round;
	if (!(words[0] | words[1] | words[2] | words[3] | words[4] | words[5] | words[6] |
	      words[7])) {
		slot->at += 8 * sizeof *words;
		return slot->at < slot->cursor ? LOOP_ON : LOOP_DONE;
	}
	if (word - sp < stack->size) {
		mix_word(slot->hash, position | (word - sp));
	} else if (is_in(&slot->code, word)) {
		mix_word(slot->hash, position | word);
	} else if (could_be_readable(word) && !is_in(&slot->data, word)) {
		if (!find_mapping(slot, word, &mapping))
			return LOOP_ON;
		if (mapping.flags & VM_EXEC) {
			mix_word(slot->hash, position | word);
			slot->code = range_of(&mapping);
		} else if (mapping.end) {
			slot->data = range_of(&mapping);
		}
	}
	slot->at += 4 << is_wide;
	return slot->at < slot->cursor ? LOOP_ON : LOOP_DONE;
}

// A summary sends each hit's stack while the reader keeps up, as that costs the target least. Past
// that, a stack must become part of the key here. Unwinding reads only pointers to code and into
// the stack, so two copies that have the same ones in the same places unwind alike.
// Returns whether it has mixed those into slot->hash.
__noinline int mix_stack_if_behind(struct slot *slot)
{
	struct work work;

	if (!settings.has_stack || !settings.has_key ||
	    bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < STACK_BACKLOG_MAX ||
	    !work_in(&work, slot))
		return false;
	slot->at = ((struct record *)work.record)->stack_offset;
	slot->code.size = slot->data.size = 0;
	mix_word(slot->hash, slot->pid);
	bpf_loop(STACK_BYTES_MAX + MAPPING_TRIES, mix_stack_word, &work, 0);
	return slot->at >= slot->cursor;
}
