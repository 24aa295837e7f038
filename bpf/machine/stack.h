// Copies the user stack into the record, for user space to unwind.
#pragma once

#include "bpf/machine/state.h"

// The cursor stays at the stack's header while its bytes are copied.
static long copy_stack_page(__u32 page, struct work *work)
{
	struct record_stack *stack = record_at(work, work->scratch->cursor);
	__u64 from = stack->registers[MACHINE_SP] + stack->size;
	__u64 size = at_most(TEXT_PAGE - from % TEXT_PAGE, STACK_BYTES_MAX - stack->size);

	(void)page;
	if (!read_if_present(record_at(work, work->scratch->cursor + sizeof *stack + stack->size),
			     at_most(size, TEXT_PAGE), from))
		return LOOP_DONE;
	stack->size += size;
	return stack->size < STACK_BYTES_MAX ? LOOP_ON : LOOP_DONE;
}

SUBPROGRAM int append_stack(struct scratch *scratch)
{
	struct record_stack *stack;
	struct work work;

	if (!any_question_needs(FEATURE_STACK) || !work_in(&work, scratch))
		return 0;
	if (plan_needs(scratch, FEATURE_KEY))
		((struct record *)work.record)->stack_offset = scratch->cursor;
	stack = record_at(&work, scratch->cursor);
	copy_user_registers(scratch, stack->registers);
	stack->size = 0;
	// A process may put anything in its stack pointer, even an address of the kernel's.
	if ((__s64)stack->registers[MACHINE_SP] > 0)
		loop(STACK_BYTES_MAX / TEXT_PAGE + 1, copy_stack_page, &work);
	scratch->cursor += sizeof *stack + RECORD_ALIGN(stack->size);
	return 0;
}
