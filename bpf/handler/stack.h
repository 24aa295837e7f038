// Copies the user stack into the record, for user space to unwind.
#pragma once

#include "bpf/handler/compare.h"

static long copy_stack_page(__u32 page, struct work *work)
{
	struct scratch *scratch = work->scratch;
	__u64 from = scratch->registers[MACHINE_SP] + scratch->at;
	__u64 size = at_most(TEXT_PAGE - from % TEXT_PAGE, STACK_BYTES_MAX - scratch->at);

	(void)page;
	if (bpf_probe_read_user(record_at(work, scratch->cursor + scratch->at),
				at_most(size, TEXT_PAGE), (void *)from))
		return LOOP_DONE;
	scratch->at += size;
	return scratch->at < STACK_BYTES_MAX ? LOOP_ON : LOOP_DONE;
}

// Expects the user-space registers in the scratch.
__noinline int append_stack(struct scratch *scratch)
{
	struct record_stack *stack;
	struct work work;

	if (!any_question_needs(FEATURE_STACK) || !work_in(&work, scratch))
		return 0;
	if (plan_needs(scratch, FEATURE_KEY))
		((struct record *)work.record)->stack_offset = scratch->cursor;
	stack = record_at(&work, scratch->cursor);
	bpf_probe_read_kernel(stack->registers, sizeof stack->registers, scratch->registers);
	scratch->cursor += sizeof *stack;
	scratch->at = 0;
	bpf_loop(STACK_BYTES_MAX / TEXT_PAGE + 1, copy_stack_page, &work, 0);
	stack->size = scratch->at;
	scratch->cursor += RECORD_ALIGN(scratch->at);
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

// Mixes in the word at scratch->at if it points to code or into the copied stack. A pointer's upper
// bits may hold a signature.
static long mix_stack_word(__u32 round, struct work *work)
{
	struct scratch *scratch = work->scratch;
	__u32 start = ((struct record *)work->record)->stack_offset;
	const struct record_stack *stack = record_at(work, start);
	const __u64 *words = record_at(work, scratch->at);
	__u64 sp = stack->registers[MACHINE_SP], is_wide = sp >> 32 != 0;
	__u64 word = *words & (is_wide ? (1ULL << 48) - 1 : ~0U);
	__u64 position = (__u64)(scratch->at - start) << 48;
	struct mapping mapping;

	(void)round;
	if (!(words[0] | words[1] | words[2] | words[3] | words[4] | words[5] | words[6] |
	      words[7])) {
		scratch->at += 8 * sizeof *words;
		return scratch->at < scratch->cursor ? LOOP_ON : LOOP_DONE;
	}
	if (word - sp < stack->size) {
		mix_word(scratch->hash, position | (word - sp));
	} else if (is_in(&scratch->code, word)) {
		mix_word(scratch->hash, position | word);
	} else if (could_be_readable(word) && !is_in(&scratch->data, word)) {
		if (!find_mapping(scratch, word, &mapping))
			return LOOP_ON;
		if (mapping.flags & VM_EXEC) {
			mix_word(scratch->hash, position | word);
			scratch->code = range_of(&mapping);
		} else if (mapping.end) {
			scratch->data = range_of(&mapping);
		}
	}
	scratch->at += 4 << is_wide;
	return scratch->at < scratch->cursor ? LOOP_ON : LOOP_DONE;
}

// A summary sends each hit's stack while the reader keeps up, as that costs the target least. Past
// that, a stack must become part of the key here. Unwinding reads only pointers to code and into
// the stack, so two copies that have the same ones in the same places unwind alike.
// Returns whether it has mixed those into scratch->hash.
__noinline int mix_stack_if_behind(struct scratch *scratch)
{
	struct work work;

	if (!any_question_needs(FEATURE_STACK) || !any_question_needs(FEATURE_KEY) ||
	    bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < STACK_BACKLOG_MAX ||
	    !work_in(&work, scratch))
		return false;
	scratch->at = ((struct record *)work.record)->stack_offset;
	scratch->code.size = scratch->data.size = 0;
	mix_word(scratch->hash, scratch->pid);
	bpf_loop(STACK_BYTES_MAX + MAPPING_TRIES, mix_stack_word, &work, 0);
	return scratch->at >= scratch->cursor;
}
