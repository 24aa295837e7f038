// Writes the steps of one type-checked expression. They may use the register `reg` and those above
// it. A limit that is passed is reported, and sets the builder's error.
#pragma once

#include "plan/builder.h"
#include "plan/typed.h"

// For a number or a pointer.
struct value compile_number(struct builder *builder, const struct typed_node *node, uint8_t reg);
// For a text, which the steps append to the record. `flags` are for the step that does so.
void compile_text(struct builder *builder, const struct typed_node *node, uint8_t reg,
		  uint8_t flags);
