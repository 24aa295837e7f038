// Expressions are parsed, planned for a made-up site and run through the handler's own arithmetic.
#include "bpf/arithmetic.h"
#include "plan/plan.h"
#include "source/source.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>

enum { ARGUMENTS = 8, DEPTH = 5, EXPRESSIONS = 3000 };

// What plain C makes of an expression: a value in one of the four types that arithmetic has.
struct typed {
	enum { INT, UNSIGNED, LONG, UNSIGNED_LONG } type;
	bool is_unknown;
	uint64_t bits;
};

#define TYPED(value)                                    \
	((struct typed){ _Generic(+(value), int         \
				  : INT, unsigned       \
				  : UNSIGNED, long      \
				  : LONG, unsigned long \
				  : UNSIGNED_LONG),     \
			 false, (uint64_t)(value) })

static const struct typed unknown = { .is_unknown = true };
static uint64_t registers[ARGUMENTS];
static unsigned short seed[3] = { 1, 2, 3 };

static unsigned below(unsigned limit)
{
	return nrand48(seed) % limit;
}

static uint64_t awkward_number(void)
{
	uint64_t any = (uint64_t)jrand48(seed) << 32 ^ (uint64_t)jrand48(seed);

	switch (below(4)) {
	case 0:
		return below(9) - 4ULL;
	case 1:
		return (1ULL << (8 << below(4) >> below(2)) % 64 >> below(2)) - below(2);
	default:
		return any >> below(64);
	}
}

// Argument i is in register i: s8, u8, s16, u16, s32, u32, s64, u64.
static struct typed narrowed(unsigned type, uint64_t bits)
{
	const struct typed values[] = { TYPED((int8_t)bits),  TYPED((uint8_t)bits),
					TYPED((int16_t)bits), TYPED((uint16_t)bits),
					TYPED((int32_t)bits), TYPED((uint32_t)bits),
					TYPED((int64_t)bits), TYPED((uint64_t)bits) };

	return values[type];
}

static const char *const operators[] = { "+",  "-",  "*",  "/", "%",  "&", "|",	 "^",  "<<",
					 ">>", "==", "!=", "<", "<=", ">", ">=", "&&", "||" };
static const int precedences[] = { 9, 9, 10, 10, 10, 5, 3, 4, 8, 8, 6, 6, 7, 7, 7, 7, 2, 1 };
enum {
	DIVIDE = 3,
	REMAINDER,
	SHIFT_LEFT = 8,
	SHIFT_RIGHT,
	LOGICAL_AND = 16,
	LOGICAL_OR,
	UNARY_PRECEDENCE = 11
};

// Overflow wraps and shift counts are masked, where C leaves both undefined.
#define DEFINE_OPERATE(name, T, U)                           \
	static struct typed name(unsigned op, T a, T b)      \
	{                                                    \
		bool flips = b == (T)-1 && (T)-1 < 1;        \
		unsigned count = b & (8 * sizeof a - 1);     \
		const struct typed results[] = {             \
			TYPED((T)((U)a + (U)b)),             \
			TYPED((T)((U)a - (U)b)),             \
			TYPED((T)((U)a * (U)b)),             \
			TYPED((T)(!b	  ? 0                \
				  : flips ? 0 - (U)a         \
					  : (U)(a / b))),    \
			TYPED((T)(!b || flips ? 0 : a % b)), \
			TYPED(a & b),                        \
			TYPED(a | b),                        \
			TYPED(a ^ b),                        \
			TYPED((T)((U)a << count)),           \
			TYPED(a >> count),                   \
			TYPED(a == b),                       \
			TYPED(a != b),                       \
			TYPED(a < b),                        \
			TYPED(a <= b),                       \
			TYPED(a > b),                        \
			TYPED(a >= b),                       \
		};                                           \
		return results[op];                          \
	}
// NOLINTBEGIN(bugprone-macro-parentheses)
DEFINE_OPERATE(operate_int, int, unsigned)
DEFINE_OPERATE(operate_unsigned, unsigned, unsigned)
DEFINE_OPERATE(operate_long, long, unsigned long)
DEFINE_OPERATE(operate_unsigned_long, unsigned long, unsigned long)
// NOLINTEND(bugprone-macro-parentheses)

static struct typed operate(unsigned op, struct typed a, struct typed b)
{
	unsigned type = op == SHIFT_LEFT || op == SHIFT_RIGHT ? a.type : MAX(a.type, b.type);
	struct typed result;

	if (op >= LOGICAL_AND) {
		bool decisive = op == LOGICAL_OR;

		if ((!a.is_unknown && !!a.bits == decisive) ||
		    (!b.is_unknown && !!b.bits == decisive))
			return TYPED(decisive);
		return a.is_unknown || b.is_unknown ? unknown : TYPED(!decisive);
	}
	result = type == INT	    ? operate_int(op, (int)a.bits, (int)b.bits)
		 : type == UNSIGNED ? operate_unsigned(op, a.bits, b.bits)
		 : type == LONG	    ? operate_long(op, (long)a.bits, (long)b.bits)
				    : operate_unsigned_long(op, a.bits, b.bits);
	result.is_unknown =
		a.is_unknown || b.is_unknown || ((op == DIVIDE || op == REMAINDER) && !b.bits);
	return result;
}

static struct typed write_literal(FILE *text)
{
	uint64_t value = awkward_number() & INT64_MAX >> 32 * below(2);

	switch (below(4)) {
	case 0:
		fprintf(text, "%" PRIu64, value);
		return value <= INT32_MAX ? TYPED((int)value) : TYPED((long)value);
	case 1:
		fprintf(text, "%#" PRIx64 " ", value);
		return value <= INT32_MAX    ? TYPED((int)value)
		       : value <= UINT32_MAX ? TYPED((unsigned)value)
					     : TYPED((long)value);
	case 2:
		fprintf(text, "%" PRIu64 "u", value);
		return value <= UINT32_MAX ? TYPED((unsigned)value) : TYPED(value);
	default:
		fprintf(text, "%" PRIu64 "L", value);
		return TYPED((long)value);
	}
}

static struct typed write_expression(FILE *text, int depth, int outer_precedence);

static struct typed write_unary(FILE *text, int depth)
{
	static const char *const prefixes[] = {
		"(s8)",	  "(unsigned char)",	  "(short)", "(uint16_t)", "(int)", "(u32)",
		"(long)", "(unsigned long long)", " -",	     " ~",	   " !"
	};
	unsigned choice = below(LENGTH(prefixes));
	struct typed inner, result;

	fputs(prefixes[choice], text);
	inner = write_expression(text, depth - 1, UNARY_PRECEDENCE);
	if (choice < ARGUMENTS)
		result = narrowed(choice, inner.bits);
	else
		result = choice == ARGUMENTS + 2
				 ? TYPED(!inner.bits)
				 : narrowed(4 + inner.type,
					    choice == ARGUMENTS ? -inner.bits : ~inner.bits);
	result.is_unknown = inner.is_unknown;
	return result;
}

// Writes a random expression with no more parentheses than C needs, and returns its value.
static struct typed write_expression(FILE *text, int depth, int outer_precedence)
{
	unsigned choice = depth ? below(8) : below(2), op = below(LENGTH(operators)),
		 argument = below(ARGUMENTS);
	bool needs_parentheses = precedences[op] < outer_precedence;
	struct typed left, right;

	if (choice == 0)
		return write_literal(text);
	if (choice == 1) {
		fprintf(text, "arg%u", argument);
		return narrowed(argument, registers[argument]);
	}
	if (choice == 2)
		return write_unary(text, depth);
	fputs(needs_parentheses ? "(" : "", text);
	left = write_expression(text, depth - 1, precedences[op]);
	fprintf(text, " %s ", operators[op]);
	right = write_expression(text, depth - 1, precedences[op] + 1);
	fputs(needs_parentheses ? ")" : "", text);
	return operate(op, left, right);
}

static struct number run_steps(const struct step *step, size_t count)
{
	struct number file[REGISTER_COUNT] = { 0 };

	for (int i = 0; i < ARGUMENTS; i++)
		file[i].value = registers[i];
	for (const struct step *end = step + count; step < end; step++) {
		struct number a = file[step->a], b = file[step->b];

		if (step->op == OP_SKIP_IF_FALSE || step->op == OP_SKIP_IF_TRUE) {
			step += !a.is_unknown && !!a.value == (step->op == OP_SKIP_IF_TRUE)
					? step->skip_count
					: 0;
			continue;
		}
		if (step->op == OP_SUM)
			a = (struct number){ a.value + (b.value << step->shift) + step->immediate,
					     a.is_unknown | b.is_unknown };
		else
			a = step_arithmetic(step, a, b);
		file[step->result] = (struct number){ step_narrow(step, a.value), a.is_unknown };
	}
	return file[REGISTER_RESULT];
}

static int keep_arguments(struct site *site, const struct question *question)
{
	(void)site;
	(void)question;
	return 0;
}

static const struct source described_source = { .is_in_process = true, .describe = keep_arguments };

// Returns the mistake's message, or NULL after setting the result.
static const char *evaluate(const char *text, struct number *result, bool *is_signed)
{
	struct site site = {
		.source = &described_source, .provider = "p", .name = "n", .pointer_size = 8
	};
	static struct diag_message why;
	static struct plan plan;
	struct question question = { .kind = QUESTION_HIST, .string_max = 4096 };
	question_list questions = { &question, 1, 1 };
	int status;

	for (int i = 0; i < ARGUMENTS; i++)
		site_add_argument(&site, NULL, &type_undeclared,
				  (struct operand){ .kind = OPERAND_VALUE,
						    .size = 1 << i / 2,
						    .is_signed = i % 2 == 0,
						    .base = { .number = (int8_t)i, .size = 8 },
						    .index.number = REGISTER_NONE });
	if (diag_captured(&why, expression_parse(&question.value, "--of", text)))
		return why.text;
	vec_push(&question.patterns, (struct pattern){ .provider = "*", .name = "*" });
	plan_init(&plan, &questions);
	status = diag_captured(&why, plan_add(&plan, &site))
			 ?: diag_captured(&why, plan_check(&plan));
	if (!status && result) {
		*result = run_steps(plan.steps.items + 1, plan.steps.count - 1);
		*is_signed = plan.schemas[0].value_is_signed;
	}
	plan_free(&plan);
	expression_free(&question.value);
	vec_free(&question.patterns);
	return status ? why.text : NULL;
}

Test(expression, agrees_with_plain_c)
{
	for (int round = 0; round < EXPRESSIONS; round++) {
		struct typed wanted;
		const char *why;
		struct number got;
		bool is_signed;
		size_t size;
		char *text;
		FILE *stream = open_memstream(&text, &size);

		for (int i = 0; i < ARGUMENTS; i++)
			registers[i] = awkward_number();
		fputs("0 + (", stream); // so that a lone argument is promoted too
		wanted = write_expression(stream, 1 + round % DEPTH, 0);
		fputs(")", stream);
		fclose(stream);
		if ((why = evaluate(text, &got, &is_signed)))
			cr_assert_fail("%s", why);
		else if (got.is_unknown != wanted.is_unknown ||
			 is_signed != (wanted.type % 2 == 0) ||
			 (!got.is_unknown && got.value != wanted.bits))
			cr_assert_fail("%s gives %#llx, not %#" PRIx64, text, got.value,
				       wanted.bits);
		free(text);
	}
	cr_assert_null(evaluate("1", NULL, NULL));
}

Test(expression, pointers_step_by_what_they_point_to)
{
	static const struct {
		const char *text;
		uint64_t value;
	} cases[] = { { "(u32 *)1000 + 2", 1008 },  { "3 + (short *)1000", 1006 },
		      { "(char **)1000 - 1", 992 }, { "(u64 *)1000 - (u64 *)1024", -3 },
		      { "(void *)1000 + 1", 1001 }, { "'a' + '\\n' + 010", 115 } };

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct number got = { 0 };
		bool is_signed;

		cr_assert_null(evaluate(cases[i].text, &got, &is_signed));
		cr_assert_eq(got.value, cases[i].value, "%s", cases[i].text);
	}
}

Test(expression, a_mistake_gets_a_reason_and_a_caret)
{
	static const struct {
		const char *text, *reason;
		int column;
	} cases[] = {
		{ "arg0 +", "expected a value", 6 },
		{ "(arg0", "expected ')'", 5 },
		{ "arg0 = 1", "write ==", 5 },
		{ "1 + nonsense", "no such name", 4 },
		{ "1 + \"a\"", "this is a string", 4 },
		{ "*arg7", "what type to read", 0 },
		{ "arg4 == \"a\"", "this is a number", 0 },
		{ "comm ~ arg7", "pattern in quotes", 7 },
		{ "1.5", "whole numbers", 0 },
		{ "99999999999999999999", "64 bits", 0 },
		{ "\"\xc3\xa9\" == \"a", "never closed", 7 },
		{ "len(comm)", "no function", 0 },
		{ "buf(arg7)", "and a length", 8 },
		{ "arg0 $ 1", "no meaning", 5 },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		const char *why = evaluate(cases[i].text, NULL, NULL) ?: "accepted\n";

		cr_assert_not_null(strstr(why, cases[i].reason), "%s", why);
		cr_assert_eq((int)strlen(strrchr(why, '\n')),
			     (int)strlen("\n    ^") + cases[i].column, "%s", why);
	}
}

Test(expression, limits_are_refused_and_long_chains_are_not)
{
	char text[EXPRESSION_LENGTH_MAX + 2] = "", *end = text;

	for (int i = 0; i < 500; i++)
		end += sprintf(end, "%sarg6 == %d", i ? " || " : "", i);
	cr_assert_null(evaluate(text, NULL, NULL));
	memset(text, '(', 100);
	cr_assert_not_null(strstr(evaluate(text, NULL, NULL), "nested"));
	memset(text, '1', sizeof text - 1);
	cr_assert_not_null(strstr(evaluate(text, NULL, NULL), "longer than"));
}
