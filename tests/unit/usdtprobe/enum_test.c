#include "query/enumeration.h"
#include "query/signature.h"

#include <criterion/criterion.h>
#include <string.h>

static signature_list list;
static struct diag_message note;

static void free_list(void)
{
	signature_list_free(&list);
}

TestSuite(enums, .fini = free_list);

static int parse(const char *source)
{
	signature_list_free(&list);
	return diag_captured(&note,
			     signature_parse_providers(&list, "x.d", source, strlen(source)));
}

// The enum of a probe whose only argument has the type `type`.
static const struct enumeration *declare(const char *definitions, const char *type)
{
	char *source = xasprintf("%s\nprovider p { probe a(%s x); };", definitions, type);

	cr_assert(!parse(source), "%s", note.text);
	free(source);
	return list.items[0].parameters[0].type->enumeration;
}

static void expect_spelled(const struct enumeration *enumeration, uint64_t value,
			   const char *expected)
{
	char text[ENUMERATION_TEXT_MAX];
	size_t length = enumeration_spell(text, enumeration, value);

	cr_assert(enumeration && length <= enumeration->text_max);
	text[length] = '\0';
	cr_expect_str_eq(text, expected);
}

Test(enums, are_declared_in_any_of_cs_ways)
{
	static const char *const cases[][3] = {
		{ "enum op { GET, PUT };", "enum op", "enum op" },
		{ "enum op { GET, PUT, };", "const enum op", "enum op" },
		{ "typedef enum { GET, PUT } op_t;", "op_t", "op_t" },
		{ "typedef enum op { GET, PUT } op_t, *op_pointer;", "enum op", "op_t" },
		{ "enum op { GET, PUT }; typedef enum op a_t; typedef a_t b_t;", "b_t", "enum op" },
		{ "enum op : unsigned char; enum op : std::uint8_t { GET, PUT };", "op",
		  "enum op" },
		{ "enum class Op { GET, PUT };", "Op", "enum Op" },
		{ "typedef enum __attribute__((packed)) { GET [[deprecated]], PUT } op_t;", "op_t",
		  "op_t" },
		{ "provider q { enum op { GET, PUT }; };", "enum op", "enum op" },
		{ "#define OPS(X) X(GET) X(PUT)\n#define ONE(name) name,\nenum op { OPS(ONE) };",
		  "enum op", "enum op" },
		{ "enum op { GET,\n#if 0\nOLD,\n#endif\nPUT };", "enum op", "enum op" },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		const struct enumeration *enumeration = declare(cases[i][0], cases[i][1]);

		expect_spelled(enumeration, 1, "PUT");
		expect_spelled(enumeration, 2, "");
		cr_expect_str_eq(enumeration->name, cases[i][2]);
		cr_expect_str_empty(note.text);
	}
	cr_expect_null(declare("enum op { GET };", "enum op *"));
	cr_expect_null(declare("enum op { GET };", "enum other"));
}

// The compiler of this test says what each should be.
#define VALUE(...)                                    \
	{                                             \
#__VA_ARGS__, (uint64_t)(__VA_ARGS__) \
	}
enum { BASE = 10 };

Test(enums, have_the_values_that_c_gives_them)
{
	static const struct {
		const char *text;
		uint64_t value;
	} cases[] = {
		VALUE(-3),
		VALUE(010),
		VALUE(0b101),
		VALUE('Q'),
		VALUE('\n'),
		VALUE(~0),
		VALUE(~0U),
		VALUE(~0ULL),
		VALUE(-0x80000000),
		VALUE(-2147483648),
		VALUE(1U << 31),
		VALUE(1ULL << 63),
		VALUE(-8 >> 1),
		VALUE(-7 / 2),
		VALUE(0xffffffff + 1),
		VALUE((uint64_t)1 << 40),
		VALUE((unsigned char)-1),
		VALUE((BASE + 1) * 2),
		VALUE(BASE > 5 ? 7 : 8),
		VALUE(!BASE),
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		char *source = xasprintf("enum { BASE = 10 }; enum e { A = %s };", cases[i].text);
		const struct enumerator *found = enumeration_find(declare(source, "enum e"), "A");

		cr_expect(found && found->value == cases[i].value, "%s", cases[i].text);
		free(source);
	}
}

Test(enums, count_on_and_show_the_first_name_of_a_value)
{
	const struct enumeration *enumeration = declare(
		"enum e { A = -1, B, C = 7, D, LAST = D, BIG = 0xffffffff, BIGGER };", "enum e");

	expect_spelled(enumeration, -1, "A");
	expect_spelled(enumeration, 0, "B");
	expect_spelled(enumeration, 8, "D");
	expect_spelled(enumeration, 1ULL << 32, "BIGGER");
	cr_expect_eq(signature_find_enumerator(&list, "p", "LAST")->value, 8);
}

Test(enums, are_flag_sets_only_where_that_is_clear)
{
	static const struct {
		const char *source;
		bool is_flag_set;
	} cases[] = {
		{ "enum e { A = 1, B = 2, C = 4 };", true },
		{ "enum e { NONE, A = 1 << 0, B = 1 << 1 };", true },
		{ "enum e { A = 1, B = 2, AB = A | B, C = 4, ALL = 0xff };", true },
		{ "enum __attribute__((flag_enum)) e { A = 1, B = 2 };", true },
		{ "enum e { A = 1, B = 2 } __attribute__((flag_enum));", true },
		{ "enum class [[clang::flag_enum]] e { A = 1, B = 2 };", true },
		{ "enum e { A, B, C };", false },
		{ "enum e { A, B, C, D };", false },
		{ "enum e { A, B, C, D, E };", false },
		{ "enum e { A = 0x1, B = 0x2, C = 0x4, D = 0x5 };", false },
		{ "enum e { A = 1 << 16, B };", false },
		{ "enum e { A = 1 << 16, B, C };", false },
	};

	for (size_t i = 0; i < LENGTH(cases); i++)
		cr_expect_eq(declare(cases[i].source, "enum e")->is_flag_set, cases[i].is_flag_set,
			     "%s", cases[i].source);
}

Test(enums, spell_flags_without_losing_a_bit)
{
	const struct enumeration *flags =
		declare("enum e { R = 1, W = 2, RW = R | W, X = 4, TOP = 1 << 31 };", "enum e");

	expect_spelled(flags, 0, "");
	expect_spelled(flags, 3, "RW");
	expect_spelled(flags, 7, "R|W|X");
	expect_spelled(flags, 0x44, "X|0x40");
	expect_spelled(flags, 0x40, "");
	expect_spelled(flags, 0x80000001, "R|TOP");
	expect_spelled(flags, UINT64_MAX, "R|W|X|TOP|0xffffffff7ffffff8");
}

Test(enums, take_the_operands_sign_unless_a_value_decides)
{
	cr_expect(enumeration_type(declare("enum e { A };", "enum e"), 4, true)->is_signed);
	cr_expect(enumeration_type(declare("enum e { A = -1 };", "enum e"), 4, false)->is_signed);
	cr_expect(!enumeration_type(declare("enum e { A = 200 };", "enum e"), 1, true)->is_signed);
}

Test(enums, leave_out_what_cannot_be_known_and_say_so)
{
	const struct enumeration *enumeration = declare(
		"enum e { A,\nB = FROM_HEADER(1, 2), C, D = 5, E = B + 1, F G, H = 9 };", "enum e");

	cr_expect(strstr(note.text, "x.d:2: 'FROM_HEADER' is not defined"), "%s", note.text);
	cr_expect_eq(enumeration->count, 3);
	expect_spelled(enumeration, 0, "A");
	expect_spelled(enumeration, 5, "D");
	expect_spelled(enumeration, 9, "H");
	cr_expect_eq(parse("enum e { A, B;\nprovider p { probe a(); };"), -EUSAGE);
	cr_expect_str_eq(note.text, "x.d:1: this '{' is never closed");
}
