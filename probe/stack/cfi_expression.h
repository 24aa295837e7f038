// The DWARF expressions in CFI: PLT entries, signal frames, realigned stacks and assembly use them.
// Both functions fail on a malformed expression, and on one that needs what was not copied.
#pragma once

#include "stack/frame.h"

bool cfi_expression_value(const struct recipe *recipe, const struct frame *frame,
			  const struct stack_copy *copy, uint64_t *value);
// The caller's value of a register, from the location that dwarf_frame_register gave for it.
bool cfi_expression_register(const struct recipe *recipe, const struct frame *frame, uint64_t cfa,
			     const struct stack_copy *copy, uint64_t *value);
