// Type-checks expressions against a site's arguments, and writes their steps.
#pragma once

#include "plan/builder.h"
#include "record/schema.h"

int compile_integer(struct builder *builder, struct node *node, uint8_t place, struct value *value);
// Steps that append the expression to the record. Sets the field's kind and sign.
int compile_field(struct builder *builder, struct node *node, bool may_guess, struct field *field);
// The same for a value whose own steps start at `first_step`.
void compile_emit(struct builder *builder, struct value value, size_t first_step, bool may_guess,
		  struct field *field);
