// Expressions are parsed, planned for a made-up site and run on the step machine.
#include "machine_fixture.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>

enum { ARGUMENTS = 8, DEPTH = 5, ROUNDS = 600 };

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

TestSuite(expression, .fini = machine_stop);

// Starts the machine with the text as its --print. Returns its site, or a negative errno.
static int start(const char *text)
{
	struct site site = { .provider = "test", .name = "hit", .pointer_size = 8 };

	machine_stop();
	if (!(tested = MACHINE({ .kind = QUESTION_TRACE, .fields = text })))
		return -EUSAGE;
	for (int i = 0; i < ARGUMENTS; i++)
		site_add_argument(&site, NULL, &type_undeclared,
				  (struct operand){ .kind = OPERAND_VALUE,
						    .size = 1 << i / 2,
						    .is_signed = i % 2 == 0,
						    .base = { .number = (int8_t)i, .size = 8 },
						    .index.number = REGISTER_NONE });
	return machine_add_site(tested, &site);
}

static void expect_value(const char *text, const char *line)
{
	int site = start(text);

	machine_fire(tested, site, registers, ARGUMENTS);
	machine_end_interval(tested);
	cr_assert_str_eq(machine_answer(tested, 0), line, "%s gives %s, not %s", text,
			 machine_answer(tested, 0), line);
}

// The message about its mistake, or "".
static const char *mistake_in(const char *text)
{
	static struct diag_message why;

	diag_captured(&why, start(text));
	return why.text;
}

static void write_value(FILE *line, struct typed value)
{
	if (value.is_unknown)
		fputs("?", line);
	else if (value.type == INT || value.type == LONG)
		fprintf(line, "%" PRId64, (int64_t)value.bits);
	else
		fprintf(line, "%" PRIu64, value.bits);
}

// Each round prints one random expression of each depth.
Test(expression, agrees_with_plain_c)
{
	for (int round = 0; round < ROUNDS; round++) {
		size_t text_size, line_size;
		char *text, *line;
		FILE *texts = open_memstream(&text, &text_size);
		FILE *values = open_memstream(&line, &line_size);

		for (int i = 0; i < ARGUMENTS; i++)
			registers[i] = awkward_number();
		for (int depth = 1; depth <= DEPTH; depth++) {
			// The sum promotes a lone argument too.
			fprintf(texts, "depth%d = 0 + (", depth);
			write_value(values, write_expression(texts, depth, 0));
			fputs(depth < DEPTH ? "), " : ")", texts);
			fputs(depth < DEPTH ? " " : "\n", values);
		}
		fclose(texts);
		fclose(values);
		expect_value(text, line);
		free(line);
		free(text);
	}
}

Test(expression, pointers_step_by_what_they_point_to)
{
	expect_value("(u32 *)0x1000 + 2", "0x1008\n");
	expect_value("3 + (short *)0x1000", "0x1006\n");
	expect_value("(char **)0x1000 - 1", "0xff8\n");
	expect_value("(void *)0x1000 + 1", "0x1001\n");
	expect_value("(u64 *)1000 - (u64 *)1024", "-3\n");
}

Test(expression, literals_are_those_of_c)
{
	expect_value("'a' + '\\n' + 010", "115\n");
	expect_value("'\\xe9' == (char)0xe9", "1\n");
}

Test(expression, a_character_has_the_sign_of_its_type)
{
	int site = START("char16_t *wide, char *text",
			 { .fields = "*wide,wide[1],text[1] == '\\xe9'" });

	FIRE(tested, site, machine_put(tested, u"\uac00a", 6), machine_string(tested, "a\xe9"));
	EXPECT_ANSWER("44032 97 1\n");
}

Test(expression, a_mistake_gets_a_reason_and_a_caret)
{
	static const struct {
		const char *text, *reason;
		int column;
	} cases[] = {
		{ "arg0 +", "expected a value", 6 },
		{ "(arg0", "expected ')'", 5 },
		{ "(arg0 = 1)", "write ==", 6 },
		{ "1 + \"a\"", "this is a string", 4 },
		{ "*arg7", "what type to read", 0 },
		{ "arg4 == \"a\"", "this is a number", 0 },
		{ "comm ~ arg7", "pattern in quotes", 7 },
		{ "1.5.2", "not a number", 0 },
		{ "99999999999999999999", "64 bits", 0 },
		{ "\"\xc3\xa9\" == \"a", "never closed", 7 },
		{ "len(comm)", "no function 'len'; there are str(), buf(), shape(), hex(), ", 0 },
		{ "buf(arg7)", "and a length", 8 },
		{ "arg0 $ 1", "no meaning", 5 },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		const char *why = mistake_in(cases[i].text);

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
	cr_assert_str_empty(mistake_in(text));
	memset(text, '(', 100);
	cr_assert_not_null(strstr(mistake_in(text), "nested"));
	memset(text, '1', sizeof text - 1);
	cr_assert_not_null(strstr(mistake_in(text), "longer than"));
}

Test(expression, a_limit_of_the_step_machine_is_reported)
{
	char text[EXPRESSION_LENGTH_MAX] = "", *end = text;

	for (int i = 0; i < 30; i++)
		end = stpcpy(end, "arg0 + (");
	memset(stpcpy(end, "1"), ')', 30);
	cr_expect_not_null(strstr(mistake_in(text), "too much to compute"));

	end = stpcpy(text, "comm ~ \"");
	memset(end, 'a', 1100);
	stpcpy(end + 1100, "\"");
	cr_expect_not_null(strstr(mistake_in(text), "too much literal text"));
}
