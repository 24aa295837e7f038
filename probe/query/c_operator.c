#include "query/c_operator.h"

#include "common/memory.h"

#include <string.h>

static const struct c_operator binary_operators[] = {
	{ "||", 1, OP_LOR },
	{ "&&", 2, OP_LAND },
	{ "|", 3, OP_OR },
	{ "^", 4, OP_XOR },
	{ "&", 5, OP_AND },
	{ "==", 6, OP_EQUAL },
	{ "!=", 6, OP_UNEQUAL },
	{ "<", 7, OP_LESS },
	{ "<=", 7, OP_LESS_OR_EQUAL },
	{ ">", 7, OP_GREATER },
	{ ">=", 7, OP_GREATER_OR_EQUAL },
	{ "<<", 8, OP_SHIFT_LEFT },
	{ ">>", 8, OP_SHIFT_RIGHT },
	{ "+", 9, OP_SUM },
	{ "-", 9, OP_SUBTRACT },
	{ "*", 10, OP_MULTIPLY },
	{ "/", 10, OP_DIVIDE },
	{ "%", 10, OP_REMAINDER },
};

const struct c_operator *c_binary_operator(const char *text, size_t length)
{
	for (size_t i = 0; i < LENGTH(binary_operators); i++) {
		const char *symbol = binary_operators[i].symbol;

		if (*symbol == *text && strlen(symbol) == length && !memcmp(symbol, text, length))
			return &binary_operators[i];
	}
	return NULL;
}
