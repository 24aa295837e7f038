// C's integer constant expressions, for #if, enumerators, arrays and bit fields.
#pragma once

#include "query/c_declaration.h"

struct c_constant {
	uint64_t value;		 // a negative one is extended to 64 bits
	const struct type *type; // of 4 or 8 bytes
};

uint64_t c_number_of(const struct c_token *number);
// The value of an #if, whose macros have been replaced.
int c_evaluate_condition(struct c_cursor *cursor, bool *is_true);
// Stops at the first token that cannot go on the expression. Its names must be enumerators.
int c_evaluate_constant(struct c_cursor *cursor, struct c_scope *scope, struct c_constant *result);
