#include "query/c_constant.h"

#include "bpf/arithmetic.h"
#include "query/c_base_type.h"
#include "query/c_operator.h"

enum { NESTING_MAX = 64 };

struct evaluator {
	struct c_cursor *cursor;
	// NULL in an #if. There, every number has 64 bits and every name is 0.
	struct c_scope *scope;
};

static struct step step_in(const struct type *type, enum step_op op)
{
	return (struct step){ .op = op,
			      .flags = type->is_signed ? STEP_SIGNED : 0,
			      .unused_bits = 64 - 8 * type_size(type, sizeof(long)) };
}

// A cast, and then C's integer promotions.
static struct c_constant convert(uint64_t value, const struct type *type)
{
	const struct step step = step_in(type, OP_SUM);
	uint8_t size = type_size(type, sizeof(long));

	return (struct c_constant){ type->kind == TYPE_BOOL ? !!value : step_narrow(&step, value),
				    size < 4 ? &type_s32 : type_integer(size, type->is_signed) };
}

static struct c_constant plain_int(const struct evaluator *evaluator, int value)
{
	return convert(value, evaluator->scope ? &type_s32 : &type_s64);
}

static const struct type *common_type(const struct type *left, const struct type *right)
{
	if (left->size != right->size)
		return left->size > right->size ? left : right;
	return left->is_signed ? right : left;
}

// A division by zero gives 0. It is no mistake, as it may stand behind a guard: "N && 8 / N".
static struct c_constant apply(const struct evaluator *evaluator, enum step_op op,
			       struct c_constant left, struct c_constant right)
{
	bool is_shift = op == OP_SHIFT_LEFT || op == OP_SHIFT_RIGHT;
	bool is_test =
		op == OP_LAND || op == OP_LOR || (op >= OP_EQUAL && op <= OP_GREATER_OR_EQUAL);
	const struct type *type = is_shift ? left.type : common_type(left.type, right.type);
	const struct step step = step_in(type, op);
	struct number a = { .value = convert(left.value, type).value };
	struct number b = { .value = convert(right.value, type).value };
	uint64_t value = op == OP_SUM ? a.value + b.value : step_arithmetic(&step, a, b).value;

	return is_test ? plain_int(evaluator, (int)value) : convert(value, type);
}

static struct c_constant number_of(const struct evaluator *evaluator, const struct c_token *token)
{
	char *text = xstrndup(token->text, token->length), *suffix;
	bool is_binary = !strncasecmp(text, "0b", 2), is_decimal = *text != '0';
	uint64_t value = strtoull(is_binary ? text + 2 : text, &suffix, is_binary ? 2 : 0);
	bool is_unsigned = strpbrk(suffix, "uU");
	bool is_wide = !evaluator->scope || strpbrk(suffix, "lL") ||
		       value > (is_decimal && !is_unsigned ? INT32_MAX : UINT32_MAX);

	free(text);
	is_unsigned |= value > (is_wide ? INT64_MAX : INT32_MAX);
	return (struct c_constant){ value, type_integer(is_wide ? 8 : 4, !is_unsigned) };
}

uint64_t c_number_of(const struct c_token *number)
{
	return number_of(&(struct evaluator){ 0 }, number).value;
}

// The value of a literal such as 'Q' or '\n', or -EINVAL for any other token.
static int character_of(const struct c_token *token)
{
	static const char letters[] = "0abfnrtv\\'\"", meanings[] = "\0\a\b\f\n\r\t\v\\'\"";
	const char *text = token->text, *letter;

	if (token->length < 3 || text[0] != '\'' || text[token->length - 1] != '\'')
		return -EINVAL;
	if (token->length == 3)
		return text[1] == '\\' || text[1] & 0x80 ? -EINVAL : text[1];
	letter = token->length == 4 && text[1] == '\\' ? strchr(letters, text[2]) : NULL;
	return letter ? meanings[letter - letters] : -EINVAL;
}

static int evaluate_name(const struct evaluator *evaluator, struct c_constant *result)
{
	struct c_cursor *cursor = evaluator->cursor;
	const struct enumerator *known;
	char *name;

	if (!evaluator->scope) {
		cursor->at++;
		// A macro from a header that was not read is 0, with its arguments.
		return c_token_is(cursor->at, "(") ? c_skip_group(cursor) : 0;
	}
	if (c_accept(cursor, "sizeof")) {
		result->type = &type_u64;
		return c_parse_sizeof(cursor, evaluator->scope, &result->value);
	}
	name = xstrndup(cursor->at->text, cursor->at->length);
	while (c_token_is(cursor->at + 1, "::") && cursor->at[2].kind == C_WORD) {
		char *outer = name;

		cursor->at += 2;
		name = xasprintf("%.500s::%.*s", outer, (int)cursor->at->length, cursor->at->text);
		free(outer);
	}
	known = c_scope_find_constant(evaluator->scope, name);
	free(name);
	if (!known)
		return c_error(cursor, "'%.*s' is not defined", C_TOKEN_TEXT(cursor->at));
	cursor->at++;
	*result = convert(known->value, known->type);
	return 0;
}

// Passes "(unsigned long)" or the like, and returns that type. Returns NULL before anything else.
static const struct type *accept_cast(struct c_cursor *cursor)
{
	struct c_cursor ahead = *cursor;
	const struct type *type;

	if (!c_accept(&ahead, "("))
		return NULL;
	if (!c_accept_type_keywords(&ahead, &type) && ahead.at->kind == C_WORD)
		type = c_standard_type(ahead.at++);
	if (!type || !type_is_integer(type) || !c_accept(&ahead, ")"))
		return NULL;
	*cursor = ahead;
	return type;
}

static int evaluate_choice(const struct evaluator *evaluator, int depth, struct c_constant *result);

static int evaluate_operand(const struct evaluator *evaluator, int depth, struct c_constant *result)
{
	struct c_cursor *cursor = evaluator->cursor;
	const struct c_token *token = cursor->at;
	const struct type *cast = evaluator->scope ? accept_cast(cursor) : NULL;

	*result = plain_int(evaluator, 0);
	if (depth > NESTING_MAX)
		return c_error(cursor, "this expression is nested more than %d deep", NESTING_MAX);
	if (cast || c_accept(cursor, "!") || c_accept(cursor, "-") || c_accept(cursor, "~") ||
	    c_accept(cursor, "+")) {
		if (evaluate_operand(evaluator, depth + 1, result))
			return -EUSAGE;
		if (cast)
			*result = convert(result->value, cast);
		else if (*token->text == '!')
			*result = plain_int(evaluator, !result->value);
		else if (*token->text != '+')
			*result = convert(~result->value + (*token->text == '-'), result->type);
		return 0;
	}
	if (c_accept(cursor, "(")) {
		if (evaluate_choice(evaluator, depth + 1, result))
			return -EUSAGE;
		return c_accept(cursor, ")") ? 0 : c_unexpected(cursor, "')'");
	}
	if (token->kind == C_WORD)
		return evaluate_name(evaluator, result);
	if (token->kind == C_NUMBER)
		*result = number_of(evaluator, token);
	else if (character_of(token) >= 0)
		*result = plain_int(evaluator, character_of(token));
	else
		return c_unexpected(cursor, "a number or a name");
	cursor->at++;
	return 0;
}

static int evaluate_from(const struct evaluator *evaluator, int depth, int precedence,
			 struct c_constant *result)
{
	struct c_cursor *cursor = evaluator->cursor;

	if (evaluate_operand(evaluator, depth, result))
		return -EUSAGE;
	for (;;) {
		const struct c_operator *next =
			c_binary_operator(cursor->at->text, cursor->at->length);
		struct c_constant right;

		if (!next || next->precedence < precedence)
			return 0;
		cursor->at++;
		if (evaluate_from(evaluator, depth, next->precedence + 1, &right))
			return -EUSAGE;
		*result = apply(evaluator, next->op, *result, right);
	}
}

static int evaluate_choice(const struct evaluator *evaluator, int depth, struct c_constant *result)
{
	struct c_cursor *cursor = evaluator->cursor;
	struct c_constant if_true, if_false;

	if (evaluate_from(evaluator, depth, 0, result))
		return -EUSAGE;
	if (!c_accept(cursor, "?"))
		return 0;
	if (evaluate_choice(evaluator, depth + 1, &if_true))
		return -EUSAGE;
	if (!c_accept(cursor, ":"))
		return c_unexpected(cursor, "':'");
	if (evaluate_choice(evaluator, depth + 1, &if_false))
		return -EUSAGE;
	*result = convert(result->value ? if_true.value : if_false.value,
			  common_type(if_true.type, if_false.type));
	return 0;
}

int c_evaluate_condition(struct c_cursor *cursor, bool *is_true)
{
	struct c_constant result;

	if (evaluate_choice(&(struct evaluator){ cursor, NULL }, 0, &result))
		return -EUSAGE;
	*is_true = result.value;
	return cursor->at->kind == C_END ? 0 : c_unexpected(cursor, "the end of the condition");
}

int c_evaluate_constant(struct c_cursor *cursor, struct c_scope *scope, struct c_constant *result)
{
	return evaluate_choice(&(struct evaluator){ cursor, scope }, 0, result);
}
