// Writes the steps that read an object, and those that append a value with parts to the record.
#pragma once

#include "plan/compile_expression.h"

// Holds the address of a value while its parts are read.
enum { REGISTER_OF_BASE = REGISTER_FIRST_FREE };

// For a TYPED_OBJECT. The address is unknown unless it lies in memory.
struct value compile_object(struct builder *builder, const struct typed_node *object, uint8_t reg);
uint8_t compile_object_address(struct builder *builder, const struct typed_node *object,
			       uint8_t reg);
// For a node that typed_has_parts. REGISTER_FIRST_FREE is then unknown if the last part is.
void compile_parts(struct builder *builder, const struct typed_node *whole, uint8_t text_flags);
