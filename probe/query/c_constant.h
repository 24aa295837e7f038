// C's integer constant expressions, for #if and for the values of enumerators.
#pragma once

#include "query/c_tokens.h"
#include "query/enum_index.h"

struct c_constant {
	uint64_t value;		 // a negative one is extended to 64 bits
	const struct type *type; // of 4 or 8 bytes
};

// The value of an #if, whose macros have been replaced.
int c_evaluate_condition(struct c_cursor *cursor, bool *is_true);
// Stops at the first token that cannot go on the expression. Its names must be in `enums`.
int c_evaluate_constant(struct c_cursor *cursor, const struct enum_index *enums,
			struct c_constant *result);
