// A recorded stack is a text of its hit, which is a message with the names of its frames.
#pragma once

#include "common/index.h"
#include "recording/wire.h"
#include "stack/unwinder.h"

void stack_encode(struct sink *message, const struct stack *stack);

// The stacks that were read. Equal ones are the same object. A zeroed one is empty.
struct recorded_stacks {
	struct index names, stacks;
	size_t size; // how many bytes they take
};

// A bad message gives a stack that is cut there.
const struct stack *stack_decode(struct recorded_stacks *stacks, struct wire message,
				 bool drops_lines);
void recorded_stacks_free(struct recorded_stacks *stacks);
