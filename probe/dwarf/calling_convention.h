// Where a caller puts a function's arguments, and where it finds the result, by the System V ABIs
// of x86-64 and i386 and by AAPCS64. DWARF says neither for unoptimised code, whose parameters it
// places only once the function has stored them.
#pragma once

#include "dwarf/expression.h"

struct call {
	const struct frame_view *view;
	enum language language;
	const struct location *result;
	unsigned int integer_count, vector_count; // of the registers that are taken
	uint64_t stack_size;
	bool is_lost; // some type so far is passed in a way that is not known
};

// For a PLACE_ENTRY or a PLACE_RETURN. It sets `result`, which is right at the latter.
int call_begin(struct call *call, const struct frame_view *view, Dwarf_Die *function);
// The place of the next parameter, which is right at a PLACE_ENTRY; or NULL if that is not certain.
int call_next_parameter(struct call *call, Dwarf_Die *parameter, const struct location **location);
