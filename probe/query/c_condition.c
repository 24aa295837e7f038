// The integer expressions of #if.
#include "query/c_tokens.h"

#include <stdint.h>

enum { NESTING_MAX = 64 };

enum operation {
	OR,
	AND,
	BIT_OR,
	BIT_XOR,
	BIT_AND,
	EQUAL,
	UNEQUAL,
	LESS,
	GREATER,
	AT_MOST,
	AT_LEAST,
	LEFT,
	RIGHT,
	ADD,
	SUBTRACT,
	MULTIPLY,
	DIVIDE,
	REMAINDER,
	OPERATION_COUNT
};

static const struct {
	const char *sign;
	int precedence;
} operations[] = {
	[OR] = { "||", 1 },	  [AND] = { "&&", 2 },	    [BIT_OR] = { "|", 3 },
	[BIT_XOR] = { "^", 4 },	  [BIT_AND] = { "&", 5 },   [EQUAL] = { "==", 6 },
	[UNEQUAL] = { "!=", 6 },  [LESS] = { "<", 7 },	    [GREATER] = { ">", 7 },
	[AT_MOST] = { "<=", 7 },  [AT_LEAST] = { ">=", 7 }, [LEFT] = { "<<", 8 },
	[RIGHT] = { ">>", 8 },	  [ADD] = { "+", 9 },	    [SUBTRACT] = { "-", 9 },
	[MULTIPLY] = { "*", 10 }, [DIVIDE] = { "/", 10 },   [REMAINDER] = { "%", 10 },
};

static int64_t apply(enum operation operation, int64_t a, int64_t b)
{
	uint64_t x = a, y = b;
	// A division by 0 stands behind a guard, as in "N && 8 / N", so its value does not count.
	bool divides = b && (b != -1 || a != INT64_MIN);
	const int64_t results[] = {
		[OR] = a || b,
		[AND] = a && b,
		[BIT_OR] = a | b,
		[BIT_XOR] = a ^ b,
		[BIT_AND] = a & b,
		[EQUAL] = a == b,
		[UNEQUAL] = a != b,
		[LESS] = (a < b),
		[GREATER] = (a > b),
		[AT_MOST] = a <= b,
		[AT_LEAST] = a >= b,
		[LEFT] = x << y % 64,
		[RIGHT] = a >> y % 64,
		[ADD] = x + y,
		[SUBTRACT] = x - y,
		[MULTIPLY] = x * y,
		[DIVIDE] = divides ? a / b : 0,
		[REMAINDER] = divides ? a % b : 0,
	};

	return results[operation];
}

static int evaluate_choice(struct c_cursor *cursor, int depth, int64_t *value);

static int evaluate_operand(struct c_cursor *cursor, int depth, int64_t *value)
{
	const struct c_token *token = cursor->at;

	*value = 0;
	if (depth > NESTING_MAX)
		return c_fail(cursor, "this condition is nested more than %d deep", NESTING_MAX);
	if (c_accept(cursor, "(")) {
		if (evaluate_choice(cursor, depth + 1, value))
			return -1;
		return c_accept(cursor, ")") ? 0 : c_unexpected(cursor, "')'");
	}
	if (c_accept(cursor, "!") || c_accept(cursor, "-") || c_accept(cursor, "~") ||
	    c_accept(cursor, "+")) {
		if (evaluate_operand(cursor, depth + 1, value))
			return -1;
		if (*token->text == '!')
			*value = !*value;
		else if (*token->text != '+')
			*value = ~(uint64_t)*value + (*token->text == '-');
		return 0;
	}
	if (token->kind == C_NUMBER) {
		char *digits = xstrndup(token->text, token->length);

		*value = strtoull(digits, NULL, 0);
		free(digits);
	} else if (token->kind != C_WORD) {
		return c_unexpected(cursor, "a number or a name in this condition");
	}
	cursor->at++;
	// A macro from a header that was not read is 0, with its arguments.
	return token->kind == C_WORD && c_token_is(cursor->at, "(") ? c_skip_group(cursor) : 0;
}

static int evaluate_from(struct c_cursor *cursor, int depth, int precedence, int64_t *value)
{
	if (evaluate_operand(cursor, depth, value))
		return -1;
	for (;;) {
		enum operation next = 0;
		int64_t right;

		while (next < OPERATION_COUNT && !c_token_is(cursor->at, operations[next].sign))
			next++;
		if (next == OPERATION_COUNT || operations[next].precedence < precedence)
			return 0;
		cursor->at++;
		if (evaluate_from(cursor, depth, operations[next].precedence + 1, &right))
			return -1;
		*value = apply(next, *value, right);
	}
}

static int evaluate_choice(struct c_cursor *cursor, int depth, int64_t *value)
{
	int64_t if_true, if_false;

	if (evaluate_from(cursor, depth, 0, value))
		return -1;
	if (!c_accept(cursor, "?"))
		return 0;
	if (evaluate_choice(cursor, depth + 1, &if_true))
		return -1;
	if (!c_accept(cursor, ":"))
		return c_unexpected(cursor, "':'");
	if (evaluate_choice(cursor, depth + 1, &if_false))
		return -1;
	*value = *value ? if_true : if_false;
	return 0;
}

int c_evaluate(struct c_cursor *cursor, bool *is_true)
{
	int64_t value;

	if (evaluate_choice(cursor, 0, &value))
		return -1;
	*is_true = value;
	return cursor->at->kind == C_END ? 0 : c_unexpected(cursor, "the end of the condition");
}
