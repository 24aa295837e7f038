// Turns DWARF's expressions into terms. What they cannot give for certain is unknown.
#pragma once

#include "dwarf/frame_view.h"

// For all the pieces of one variable.
enum { OPERATIONS_MAX = 1024 };

struct expression {
	const struct frame_view *view;
	Dwarf_Attribute *attribute; // that has the operations
	unsigned int operations_left;
};

// Runs the operations of one piece. The result has no offset or size yet.
struct piece expression_evaluate(struct expression *expression, const Dwarf_Op *op,
				 const Dwarf_Op *end);
// The caller's stack pointer before the call.
const struct term *view_frame_address(const struct frame_view *view);
// The bytes of a DW_OP_implicit_value or a DW_OP_const_type.
bool operation_block(Dwarf_Attribute *attribute, const Dwarf_Op *op, Dwarf_Block *block);
