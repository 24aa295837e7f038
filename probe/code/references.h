// What in a whole file refers to a piece of its code. Decoding all of it would take too long, so
// this looks for bytes that have the form of a branch. It misses none, but what it finds may be
// the middle of another instruction.
#pragma once

#include "code/code.h"

struct branch {
	uint64_t source, target;
	bool is_call;
};

typedef VEC(struct branch) branch_list;

// Appends the direct jumps and calls whose target is in the range.
void references_to(struct code *code, struct address_range range, branch_list *branches);
// Whether anything but a direct branch may lead to the address.
bool references_may_point_to(struct code *code, uint64_t address);
void references_free(struct references *references);
