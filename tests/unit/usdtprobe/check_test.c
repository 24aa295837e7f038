// The type checker alone, on made-up sites.
#include "plan/check.h"
#include "plan/coverage.h"

#include <criterion/criterion.h>

#define DECLARATIONS \
	"word, short n, char *text, char *other, char counted[n], char16_t *wide, double ratio, int *p, long big"

struct subject {
	struct signature signature;
	struct site site;
	struct question question;
	struct stages stages;
	struct typed_stage typed;
	struct diag_message why;
};

static void make_site(struct subject *subject, const char *declarations, uint8_t pointer_size)
{
	subject->site = (struct site){ .provider = "shop",
				       .name = "order__placed",
				       .pointer_size = pointer_size };
	signature_free(&subject->signature);
	cr_assert_eq(signature_parse(&subject->signature, declarations), 0);
	for (size_t i = 0; i < subject->signature.count; i++)
		site_add_argument(&subject->site, subject->signature.parameters[i].name,
				  subject->signature.parameters[i].type,
				  (struct operand){ .kind = OPERAND_VALUE, .size = pointer_size });
}

static int check_site(struct subject *subject, enum stage stage)
{
	typed_stage_free(&subject->typed);
	subject->question.string_max = 16;
	stages_free(&subject->stages);
	cr_assert_eq(stages_make(&subject->stages, &subject->question), 0);
	return diag_captured(&subject->why,
			     check_stage(&subject->typed,
					 &(struct check_place){ .question = &subject->question,
								.stages = &subject->stages,
								.stage = stage,
								.site = &subject->site,
								.label = "shop:order__placed" }));
}

// The typed tree of `--print text`, or NULL after a mistake.
static const struct typed_node *check_print(struct subject *subject, const char *text,
					    uint8_t pointer_size)
{
	*subject = (struct subject){ 0 };
	make_site(subject, DECLARATIONS, pointer_size);
	cr_assert_eq(expression_parse_list(&subject->question.fields, "--print", text), 0);
	return check_site(subject, STAGE_OWN) ? NULL : subject->typed.fields.items[0];
}

static void subject_free(struct subject *subject)
{
	typed_stage_free(&subject->typed);
	stages_free(&subject->stages);
	signature_free(&subject->signature);
	vec_each(field, &subject->question.fields)
		expression_free(field);
	vec_free(&subject->question.fields);
	vec_free(&subject->question.patterns);
	expression_free(&subject->question.pair_key);
}

static void expect_type(const char *text, uint8_t pointer_size, const struct type *wanted)
{
	struct subject subject;
	const struct typed_node *typed = check_print(&subject, text, pointer_size);

	cr_expect(typed && typed->type == wanted, "%s %s", text, subject.why.text);
	subject_free(&subject);
}

static void expect_kind(const char *text, enum typed_kind wanted)
{
	struct subject subject;
	const struct typed_node *typed = check_print(&subject, text, 8);

	cr_expect(typed && typed->kind == wanted, "%s %s", text, subject.why.text);
	subject_free(&subject);
}

Test(check, numbers_have_the_types_that_c_gives_them)
{
	expect_type("n", 8, &type_s16);
	expect_type("-n", 8, &type_s32);
	expect_type("n + uid", 8, &type_u32);
	expect_type("n << 1ul", 8, &type_s32);
	expect_type("big < 1", 8, &type_s32);
	expect_type("(u8)big", 8, &type_u8);
	expect_type("*wide", 8, &type_char16);
	expect_type("**(u16 **)word", 8, &type_u16);
	expect_type("ratio", 8, &type_double);
}

Test(check, long_and_pointers_have_the_size_of_the_traced_program)
{
	expect_type("big + uid", 8, &type_s64);
	expect_type("big + uid", 4, &type_u32);
	expect_type("text - other", 8, &type_s64);
	expect_type("text - other", 4, &type_s32);
	expect_type("str(uid)", 4, &type_string);
}

Test(check, only_a_lone_undeclared_argument_may_be_guessed)
{
	expect_type("word", 8, &type_undeclared);
	expect_type("word + 0", 8, &type_u64);
	expect_type("(u64)word", 8, &type_u64);
}

Test(check, a_pointer_to_characters_is_shown_as_text)
{
	expect_type("text", 8, &type_string);
	expect_type("text + 1", 8, &type_string);
	expect_type("(wchar_t *)word", 8, &type_string);
	expect_type("counted", 8, &type_string);
	expect_type("buf(counted, 2)", 8, &type_bytes);
	expect_type("p + 1", 8, &type_void_pointer);
	expect_kind("(unsigned char *)text", TYPED_CAST);
}

Test(check, equality_compares_texts_or_addresses)
{
	expect_kind("text == other", TYPED_SAME_TEXT);
	expect_kind("word != \"a\"", TYPED_SAME_TEXT);
	expect_kind("comm == p", TYPED_SAME_TEXT);
	expect_kind("text == 0", TYPED_ARITHMETIC);
	expect_kind("text == (char *)other", TYPED_ARITHMETIC);
}

Test(check, the_probe_is_compared_at_once)
{
	static const struct {
		const char *text;
		bool is_true;
	} cases[] = { { "probe == \"order-placed\"", true },
		      { "\"shop:order__placed\" != probe", false },
		      { "probe == \"cart:order__placed\"", false },
		      { "probe ~ \"sh*\"", true } };

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct subject subject;
		const struct typed_node *typed = check_print(&subject, cases[i].text, 8);

		cr_expect(typed && typed->kind == TYPED_CONSTANT &&
				  typed->number == cases[i].is_true,
			  "%s", cases[i].text);
		subject_free(&subject);
	}
}

Test(check, an_absent_argument_fits_anywhere)
{
	expect_type("*other_sites", 8, &type_absent);
	expect_type("arg9[n]", 8, &type_absent);
	expect_type("str(arg9)", 8, &type_string);
	expect_kind("arg9 ~ \"a*\"", TYPED_GLOB);
}

Test(check, a_mistake_is_shown_where_it_is)
{
	static const struct {
		const char *text, *reason;
		size_t column;
	} cases[] = {
		{ "1 % ratio", "floating-point", 4 },
		{ "buf(ratio, 1)", "floating-point", 4 },
		{ "1 && str(text)", "this is a string", 5 },
		{ "str(text, comm)", "this is a string", 10 },
		{ "counted < text", "this is a string", 0 },
		{ "comm == n", "in shop:order__placed this is a number", 8 },
		{ "str(ratio)", "this is a number", 4 },
		{ "1 + *(p + 1)", "what type to read", 4 },
		{ "word[1]", "what type to read", 4 },
		{ "text ~ other", "pattern in quotes", 7 },
		{ "text == \"seventeen letters\"", "raise --string-max", 8 },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		struct subject subject;
		const char *why = subject.why.text;

		cr_assert_null(check_print(&subject, cases[i].text, 8), "%s", cases[i].text);
		cr_expect_not_null(strstr(why, cases[i].reason), "%s", why);
		cr_expect_eq(strlen(strrchr(why, '\n')), strlen("\n    ^") + cases[i].column, "%s",
			     why);
		subject_free(&subject);
	}
}

Test(check, the_end_of_a_span_needs_only_its_key)
{
	struct subject subject;

	cr_assert_null(check_print(&subject, "~ratio", 8));
	cr_assert_eq(expression_parse(&subject.question.pair_key, "--key", "n"), 0);
	cr_expect_eq(check_site(&subject, STAGE_END), 0);
	make_site(&subject, "int id", 8);
	cr_expect_eq(check_site(&subject, STAGE_END), -EUSAGE);
	cr_expect_not_null(strstr(subject.why.text, "must both have the key"));
	subject_free(&subject);
}

// Adds a site, and returns the message about the sites so far, or "".
static const char *cover(struct subject *subject, struct coverage *coverage,
			 const char *declarations)
{
	make_site(subject, declarations, 8);
	cr_assert_eq(check_site(subject, STAGE_OWN), 0);
	coverage_add_site(coverage, 0, &subject->site);
	coverage_add_absent(coverage, 0, STAGE_OWN, &subject->site, &subject->typed.absent_names);
	diag_captured(&subject->why, coverage_check(coverage));
	return subject->why.text;
}

Test(coverage, each_name_needs_one_site_that_has_it)
{
	struct subject subject = { 0 };
	struct coverage coverage;

	vec_push(&subject.question.patterns, (struct pattern){ 0 });
	cr_assert_eq(expression_parse_list(&subject.question.fields, "--by", "a + b,c"), 0);
	coverage_init(&coverage, &subject.question);
	cr_expect_str_eq(
		cover(&subject, &coverage, "int a, int x"),
		"--by: no such name here; there are a, x, pid, tid, uid, comm, cpu and probe\n"
		"    a + b,c\n"
		"        ^");
	cr_expect_not_null(strstr(cover(&subject, &coverage, "int b"), "b,c\n          ^"));
	cr_expect_str_empty(cover(&subject, &coverage, "int c"));
	cr_expect_str_empty(cover(&subject, &coverage, ""));
	coverage_free(&coverage);
	subject_free(&subject);
}
