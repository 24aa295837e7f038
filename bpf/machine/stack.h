// Copies the user stack into the record, for user space to unwind.
#pragma once

#include "bpf/machine/state.h"
#include "bpf/stack_pieces.h"

// The cursor stays at the stack's header while its bytes are copied.
static long copy_stack_page(__u32 page, struct work *work)
{
	struct record_stack *stack = record_at(work, work->scratch->cursor);
	__u64 size = record_stack_next_piece(stack);

	(void)page;
	if (!size ||
	    !read_if_present(record_at(work, work->scratch->cursor + sizeof *stack + stack->size),
			     at_most(size, STACK_PAGE), record_stack_end(stack)))
		return LOOP_DONE;
	stack->size += size;
	return LOOP_ON;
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
	loop(STACK_PIECES_MAX, copy_stack_page, &work);
	scratch->cursor += sizeof *stack + RECORD_ALIGN(stack->size);
	return 0;
}
