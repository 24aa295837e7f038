// The integer expressions of #if.
#include "bpf/arithmetic.h"
#include "query/c_operator.h"
#include "query/c_tokens.h"

#include <stdint.h>

enum { NESTING_MAX = 64 };

// A division by zero gives 0. It is no mistake, as it may stand behind a guard: "N && 8 / N".
static int64_t apply(enum step_op op, uint64_t left, uint64_t right)
{
	const struct step step = { .op = op, .flags = STEP_SIGNED };

	if (op == OP_SUM)
		return left + right;
	return step_arithmetic(&step, (struct number){ .value = left },
			       (struct number){ .value = right })
		.value;
}

static int evaluate_choice(struct c_cursor *cursor, int depth, int64_t *value);

static int evaluate_operand(struct c_cursor *cursor, int depth, int64_t *value)
{
	const struct c_token *token = cursor->at;

	*value = 0;
	if (depth > NESTING_MAX)
		return c_error(cursor, "this condition is nested more than %d deep", NESTING_MAX);
	if (c_accept(cursor, "(")) {
		if (evaluate_choice(cursor, depth + 1, value))
			return -EUSAGE;
		return c_accept(cursor, ")") ? 0 : c_unexpected(cursor, "')'");
	}
	if (c_accept(cursor, "!") || c_accept(cursor, "-") || c_accept(cursor, "~") ||
	    c_accept(cursor, "+")) {
		if (evaluate_operand(cursor, depth + 1, value))
			return -EUSAGE;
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
		return -EUSAGE;
	for (;;) {
		const struct c_operator *next =
			c_binary_operator(cursor->at->text, cursor->at->length);
		int64_t right;

		if (!next || next->precedence < precedence)
			return 0;
		cursor->at++;
		if (evaluate_from(cursor, depth, next->precedence + 1, &right))
			return -EUSAGE;
		*value = apply(next->op, *value, right);
	}
}

static int evaluate_choice(struct c_cursor *cursor, int depth, int64_t *value)
{
	int64_t if_true, if_false;

	if (evaluate_from(cursor, depth, 0, value))
		return -EUSAGE;
	if (!c_accept(cursor, "?"))
		return 0;
	if (evaluate_choice(cursor, depth + 1, &if_true))
		return -EUSAGE;
	if (!c_accept(cursor, ":"))
		return c_unexpected(cursor, "':'");
	if (evaluate_choice(cursor, depth + 1, &if_false))
		return -EUSAGE;
	*value = *value ? if_true : if_false;
	return 0;
}

int c_evaluate(struct c_cursor *cursor, bool *is_true)
{
	int64_t value;

	if (evaluate_choice(cursor, 0, &value))
		return -EUSAGE;
	*is_true = value;
	return cursor->at->kind == C_END ? 0 : c_unexpected(cursor, "the end of the condition");
}
