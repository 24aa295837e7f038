// Makes a stack part of a key without unwinding it.
#pragma once

#include "bpf/handler/mapping.h"

enum { STACK_BACKLOG_MAX = 16 << 20 };

static __always_inline bool is_in(const struct mapped_range *range, __u64 address)
{
	return address - range->start < range->size;
}

static __always_inline struct mapped_range range_of(const struct mapping *mapping)
{
	return (struct mapped_range){ mapping->start, mapping->end - mapping->start };
}

// All frames of the JVM's interpreter return to the same code, and only a word below the return
// address tells their methods apart.
static __always_inline void mix_java_method(const struct work *work)
{
	enum { METHOD_OFFSET = 4 * sizeof(__u64) };
	struct scratch *scratch = work->scratch;

	mix_word(scratch->hash,
		 *(const __u64 *)record_at(work, scratch->kernel.stack_word - METHOD_OFFSET));
}

// Mixes in the next word of the stack if it points to code or into the copied stack. A pointer's
// upper bits may hold a signature.
static long mix_stack_word(__u32 round, struct work *work)
{
	struct scratch *scratch = work->scratch;
	__u32 start = ((struct record *)work->record)->stack_offset;
	const struct record_stack *stack = record_at(work, start);
	const __u64 *words = record_at(work, scratch->kernel.stack_word);
	__u64 sp = stack->registers[MACHINE_SP], is_wide = sp >> 32 != 0;
	__u64 word = *words & (is_wide ? (1ULL << 48) - 1 : ~0U);
	__u64 position = (__u64)(scratch->kernel.stack_word - start) << 48;
	struct mapping mapping;

	(void)round;
	if (!(words[0] | words[1] | words[2] | words[3] | words[4] | words[5] | words[6] |
	      words[7])) {
		scratch->kernel.stack_word += 8 * sizeof *words;
		return scratch->kernel.stack_word < scratch->cursor ? LOOP_ON : LOOP_DONE;
	}
	if (word - sp < stack->size) {
		mix_word(scratch->hash, position | (word - sp));
	} else if (is_in(&scratch->kernel.code, word)) {
		mix_word(scratch->hash, position | word);
	} else if (could_be_readable(word) && !is_in(&scratch->kernel.data, word)) {
		if (!find_mapping(scratch, word, &mapping))
			return LOOP_ON;
		if (mapping.flags & VM_EXEC) {
			mix_word(scratch->hash, position | word);
			if (mapping.file)
				scratch->kernel.code = range_of(&mapping);
			else
				mix_java_method(work);
		} else if (mapping.end) {
			scratch->kernel.data = range_of(&mapping);
		}
	}
	scratch->kernel.stack_word += 4 << is_wide;
	return scratch->kernel.stack_word < scratch->cursor ? LOOP_ON : LOOP_DONE;
}

// A summary sends each hit's stack while the reader keeps up, as that costs the target least. Past
// that, a stack must become part of the key here. Unwinding reads only pointers to code and into
// the stack, so two copies that have the same ones in the same places unwind alike.
__noinline int mix_stack_if_behind(struct scratch *scratch)
{
	struct work work;

	if (!any_question_needs(FEATURE_STACK) || !any_question_needs(FEATURE_KEY) ||
	    ring_backlog() < STACK_BACKLOG_MAX || !work_in(&work, scratch))
		return false;
	scratch->kernel.stack_word = ((struct record *)work.record)->stack_offset;
	scratch->kernel.code.size = scratch->kernel.data.size = 0;
	mix_word(scratch->hash, scratch->pid);
	bpf_loop(STACK_BYTES_MAX + MAPPING_TRIES, mix_stack_word, &work, 0);
	return scratch->kernel.stack_word >= scratch->cursor;
}
