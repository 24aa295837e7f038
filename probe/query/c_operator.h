// C's binary operators, for expressions and for the conditions of #if.
#pragma once

#include "bpf/step.h"

#include <stddef.h>

struct c_operator {
	const char *symbol;
	int precedence; // a higher one binds more tightly
	enum step_op op;
};

// The operator that these bytes spell, or NULL.
const struct c_operator *c_binary_operator(const char *text, size_t length);
