// Writes floating-point arithmetic as integer steps, since BPF has none of its own. Results are
// rounded as IEEE 754 says. Arithmetic on an infinity or a NaN gives an unknown value, as does a
// division by zero.
#pragma once

#include "plan/compile_expression.h"

// How many registers these may use, above `reg`.
enum { REAL_REGISTERS = 10 };

struct value compile_real_cast(struct builder *builder, const struct typed_node *node, uint8_t reg);
struct value compile_real_arithmetic(struct builder *builder, const struct typed_node *node,
				     uint8_t reg);
