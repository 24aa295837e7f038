// A user stack is copied page by page, up to the first page that cannot be read.
#pragma once

#include "bpf/record.h"

enum { STACK_PAGE = 4096, STACK_PIECES_MAX = STACK_BYTES_MAX / STACK_PAGE + 1 };

// The address that follows what has been copied.
static inline __attribute__((always_inline)) __u64
record_stack_end(const struct record_stack *stack)
{
	return stack->registers[MACHINE_SP] + stack->size;
}

// How many bytes to copy from there, or 0. A process may put anything in its stack pointer, even an
// address of the kernel's.
static inline __attribute__((always_inline)) __u64
record_stack_next_piece(const struct record_stack *stack)
{
	__u64 end = record_stack_end(stack), in_page = STACK_PAGE - end % STACK_PAGE;
	__u64 room = STACK_BYTES_MAX - stack->size;

	return (__s64)end <= 0 ? 0 : in_page < room ? in_page : room;
}
