#include "elf/image.h"
#include "query/agreement.h"
#include "query/c_base_type.h"
#include "query/pattern.h"

#include <criterion/criterion.h>
#include <glob.h>
#include <stdio.h>

static const char *type_text(const struct type *type)
{
	static const char *const integers[][2] = {
		[0] = { "unsigned long ", "long " },   [1] = { "uint8_t ", "int8_t " },
		[2] = { "unsigned short ", "short " }, [4] = { "unsigned ", "int " },
		[8] = { "uint64_t ", "int64_t " },
	};
	static const char *const texts[][2] = {
		[1] = { "char *", "char " },
		[2] = { "char16_t *", "char16_t " },
		[4] = { "char32_t *", "char32_t " },
	};

	if (type_is_integer(type))
		return integers[type->size][type->is_signed];
	if (type_is_c_string(type) || type->kind == TYPE_COUNTED_TEXT)
		return texts[type->target->size][type->kind == TYPE_COUNTED_TEXT];
	if (type->kind == TYPE_FLOAT)
		return type->size == sizeof(float) ? "float " : "double ";
	return type->kind == TYPE_POINTER ? "void *" : "";
}

// As declarations again, to free.
static char *signature_describe(const struct signature *signature)
{
	const struct parameter *parameters = signature->parameters;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	for (size_t i = 0; i < signature->count; i++) {
		const struct type *type = parameters[i].type;

		fprintf(out, "%s%s%s", i ? ", " : "", type_text(type), parameters[i].name);
		if (type->kind == TYPE_COUNTED_TEXT)
			fprintf(out, "[%s]", parameters[type->length_index].name);
	}
	fclose(out);
	return text;
}

// The signature as it reads back, or "!" and a part of the message.
static void expect_text(char *text, const char *expected)
{
	bool agrees = *expected == '!' ? *text == '!' && strstr(text, expected + 1)
				       : !strcmp(text, expected);

	cr_expect(agrees, "expected %s, got %s", expected, text);
	free(text);
}

static void expect_inline(const char *declarations, const char *expected)
{
	struct signature signature;
	struct diag_message why;
	int status = diag_captured(&why, signature_parse(&signature, declarations));

	expect_text(status ? xasprintf("!%s", why.text) : signature_describe(&signature), expected);
	signature_free(&signature);
}

static void expect_file(const char *source, const char *expected)
{
	signature_list list = { 0 };
	struct diag_message why;
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	if (diag_captured(&why, signature_parse_providers(&list, "x.d", source, strlen(source))))
		fprintf(out, "!%s", why.text);
	vec_each(signature, &list) {
		char *parameters = signature_describe(signature);

		fprintf(out, "%s:%s(%s) ", signature->provider, signature->probe, parameters);
		free(parameters);
	}
	fclose(out);
	expect_text(text, expected);
	signature_list_free(&list);
}

Test(signature, c_types)
{
	expect_inline("", "");
	expect_inline(" void ", "");
	expect_inline("unsigned counter, const char *const text", "unsigned counter, char *text");
	expect_inline("long unsigned int a, long long, short const b, signed char c, bool d",
		      "unsigned long a, int64_t arg1, short b, int8_t c, uint8_t d");
	expect_inline("size_t a, u32 b, std::int16_t c, float d, double e, string string",
		      "unsigned long a, unsigned b, short c, float d, double e, char *string");
	expect_inline(
		"char **a, unsigned char *b, struct s *c, Foo *d, int (*e)(int, char), int f[4], std::string &g",
		"void *a, void *b, void *c, void *d, void *e, void *f, void *g");
	expect_inline("Oid a, foo_t, enum e b, long double c, id", "a, arg1, b, c, id");
	expect_inline("int arg1, int", "int arg1, int arg1_");
}

Test(signature, system_types_keep_their_sign)
{
	expect_inline(
		"clockid_t a, loff_t b, __kernel_loff_t c, __pid_t d, key_t e, __u16 f, socklen_t g",
		"int a, int64_t b, int64_t c, int d, int e, unsigned short f, unsigned g");
}

Test(signature, counted_strings)
{
	expect_inline("char name[length], int length", "char name[length], int length");
	expect_inline("size_t, const uint8_t data[arg0], char a[], char b[16]",
		      "unsigned long arg0, char data[arg0], char *a, char *b");
	expect_inline("char name[n]", "!no argument has that name");
	expect_inline("char name[name]", "!not an integer");
}

Test(signature, wide_strings)
{
	expect_inline("const char16_t *a, char32_t b[], wchar_t const *c, char8_t *d, wchar_t **e",
		      "char16_t *a, char32_t *b, char32_t *c, char *d, void *e");
	expect_inline("char16_t a[n], wchar_t b[n], uint16_t c[n], char16_t n",
		      "char16_t a[n], char32_t b[n], void *c, unsigned short n");
	expect_file("typedef char16_t unit; typedef unit *text; provider p { probe a(text t); };",
		    "p:a(char16_t *t) ");
}

Test(signature, mistakes)
{
	expect_inline("int a int b", "!expected ',' between arguments, not 'int'");
	expect_inline("int a,", "!but nothing follows");
	expect_inline("int a, long a", "!two arguments are named 'a'");
	expect_inline("int a, void b", "!cannot be void");
	expect_inline("short long a", "!no C type");
	expect_inline("char a[", "!never closed");
	expect_inline("int __attribute__((a", "!never closed");
	expect_inline("int,int,int,int,int,int,int,int,int,int,int,int,int", "!at most 12");
}

static size_t message_count;

static void count_message(const char *message)
{
	(void)message;
	message_count++;
}

Test(signature, base_types_are_found_without_a_message)
{
	static const struct {
		const char *words;
		const struct type *type;
	} cases[] = { { "short const unsigned", &type_u16 },
		      { "long", &type_long },
		      { "const __u32 volatile", &type_u32 },
		      { "char", &type_char },
		      { "float", &type_float },
		      { "int x", NULL },
		      { "arg0", NULL },
		      { "short long", NULL },
		      { "const", NULL },
		      { "int __attribute__((x", NULL } };

	diag_set_printer(count_message);
	for (size_t i = 0; i < LENGTH(cases); i++)
		cr_expect_eq(c_base_type(cases[i].words, strlen(cases[i].words)), cases[i].type,
			     "%s", cases[i].words);
	cr_expect_eq(message_count, 0);
}

// Wherever the text is cut, it gets no message if it is accepted, and just one if it is not.
Test(provider, says_each_mistake_once)
{
	static const char source[] =
		"#define N(x) x /* c */\n#if (1 ? 2 : 3) << 1\n#endif\n"
		"provider p { typedef struct { int a[2], b : 1; } *p_t; probe a(unsigned __attribute__((b)) long N(n) __attribute__((c)),\n"
		"char *__attribute__((d)) (*f)(int), char s[n]) : (int); };";

	diag_set_printer(count_message);
	for (size_t length = 0; length < sizeof source; length++) {
		signature_list list = { 0 };
		int error;

		message_count = 0;
		error = signature_parse_providers(&list, "x.d", source, length);
		cr_expect_eq(error, length + strlen(";") < strlen(source) ? -EUSAGE : 0, "%zu",
			     length);
		cr_expect_eq(message_count, error != 0, "%.*s", (int)length, source);
		signature_list_free(&list);
	}
}

Test(provider, conditions_follow_c)
{
	static const char *const truths[] = {
		"1 + 2 * 3 == 7",   "10 - 3 - 2 == 5",	"-7 / 2 == -3 && -7 % 4 == -3",
		"-8 >> 1 == -4",    "1 << 40 > 1 << 8", "(6 & 3 ^ 1 | 8) == 11",
		"-1 < 0 != 2 <= 1", "!(N && 8 / N)",	"1 || 0 && 0",
	};

	for (size_t i = 0; i < LENGTH(truths); i++) {
		char *source = xasprintf("provider p {\n#if %s\nprobe a();\n#endif\n};", truths[i]);

		expect_file(source, "p:a() ");
		free(source);
	}
	expect_file("#if 1 ~ 2\n#endif", "!x.d:1: expected the end of the condition, not '~'");
}

Test(provider, as_projects_write_them)
{
	expect_file(
		"\xef\xbb\xbf/* it's\r\n * old */\r\n#include <sys/types.h>\r\n#define Id \\\r\n unsigned int\r\n"
		"provider p { // probe no();\r\n\r\n probe a(Id, const char *);\r\n};\r\n"
		"#pragma D attributes Evolving/Evolving/Common provider p args",
		"p:a(unsigned arg0, char *arg1) ");
	expect_file(
		"#!/usr/sbin/dtrace -s\ntypedef struct { int x; } conn_t, *conn_p; typedef char *text_t; typedef uint16_t port_t;\n"
		"struct s { int probe; }; enum e { A = 1 }; inline int N = 3;\n"
		"translator info_t < conn_t *c > { fd = c->x; };\n"
		"provider p { probe a(conn_p c, text_t t, port_t) : (info_t *c, string t, int p); }",
		"p:a(void *c, char *t, unsigned short arg2) ");
	expect_file(
		"provider my-app { probe gc-start(void); probe b; probe c(int n, int n, char s[MAX]) };",
		"my-app:b() my-app:c(int n, int arg1, char *s) my-app:gc-start() ");
}

Test(provider, preprocessing)
{
	expect_file(
		"#define V 3\n#if V * 2 > 5 && !defined(X) && defined V\n#define T short\n#elif 1\n#define T long\n#else\n#error don't\n#endif\n"
		"#ifdef __APPLE__\n#if 1\n#undef T\n#else\n#undef T\n#endif\n#endif\nprovider p {\n#if UNKNOWN(1)\nprobe b();\n#endif\nprobe a(T x); };",
		"p:a(short x) ");
	expect_file(
		"#define PAIR(n, list) probe n##__in list; probe n##__out();\n#define int int\nprovider p { PAIR(a, (int x, int y)) };",
		"p:a__in(int x, int y) p:a__out() ");
}

Test(provider, mistakes_name_the_line)
{
	expect_file("provider p {\n probe a(int x;\n};", "!x.d:2: expected ',' or ')', not ';'");
	expect_file("provider p {\n probe a();\n", "!x.d:3: expected 'probe' or '}'");
	expect_file("\n/* open", "!x.d:2: this comment is never closed");
	expect_file("\n#if 1\nprovider p { probe a(); };", "!x.d:2: this #if has no #endif");
	expect_file("#endif", "!x.d:1: this #endif has no #if");
	expect_file("probe a();", "!outside any");
	expect_file("a.o: a.c a.h", "!no probes are declared");
	expect_file("#define F(a, b) a\nF(1)", "!x.d:2: the macro 'F' needs 2 arguments");
	expect_file(
		"#define A B B B B B B B B B B B B B B B B B B B B B B B B\n#define B C C C C C C C C C C C C C C C C C C C C C C C C\n"
		"#define C D D D D D D D D D D D D D D D D D D D D D D D D\n#define D E E E E E E E E E E E E E E E E E E E E E E E E\n"
		"#define E F F F F F F F F F F F F F F F F F F F F F F F F\nA",
		"!x.d:6: the macros expand to more than");
}

Test(provider, with_other_line_ends_spaces_and_letters)
{
	expect_file("// old\r#define N \\\r n\rprovider p {\r probe a(int N);\r};", "p:a(int n) ");
	expect_file("provider\u00a0p { probe a(int\u00a0gr\u00f6\u00dfe); };",
		    "p:a(int gr\u00f6\u00dfe) ");
	expect_file("\r\n\r\nprobe a();", "!x.d:3:");
}

Test(provider, may_be_empty)
{
	expect_file("provider p { /* moved */ };", "");
}

Test(provider, variadic_macros)
{
	expect_file(
		"#define P(name, ...) probe name(__VA_ARGS__);\nprovider p { P(a, int x, char *y) P(b) };",
		"p:a(int x, char *y) p:b() ");
	expect_file(
		"#define P(name, rest...) probe name(int id, ##rest);\nprovider p { P(a, int x, int y) P(b) };",
		"p:a(int id, int x, int y) p:b(int id) ");
	expect_file(
		"#define P(...) (int id __VA_OPT__(,) __VA_ARGS__)\nprovider p { probe a P(int x); probe b P(); };",
		"p:a(int id, int x) p:b(int id) ");
}

Test(provider, nested_macros)
{
	expect_file(
		"#define JOIN(a, b) a##b\n#define CAT(a, b) JOIN(a, b)\n#define STEM gc\n"
		"provider p { probe CAT(STEM, __start)(int CAT(CAT(a, b), c), int JOIN(STEM, 2)); };",
		"p:gc__start(int abc, int STEM2) ");
	expect_file(
		"#define TEXT(n) char *n\n#define ALIAS TEXT\n#define SAME(x) x\n#define APPLY(f, x) f(x)\n"
		"provider p { probe a(ALIAS(a), SAME(SAME(int b)), APPLY(TEXT, c), SAME(TEXT)(d)); };",
		"p:a(char *a, int b, char *c, char *d) ");
	expect_file(
		"#define PAIR int a, int b\n#define SECOND(x, y) y\n#define CALL(list) SECOND(list)\n"
		"#define n long n\nprovider p { probe a(CALL(PAIR), SECOND(, n)); };",
		"p:a(int b, long n) ");
}

// `sizes` has a digit for each operand in a register, behind "-" if it is signed or "f" if a float.
static struct note_arguments note_of(const char *sizes)
{
	static const struct image without_symbols;
	static struct operand operands[USDT_OPERANDS_MAX];
	size_t count = 0;

	for (const char *at = sizes; *at; at++) {
		struct operand operand = { .kind = OPERAND_VALUE,
					   .is_signed = *at == '-',
					   .is_float = *at == 'f' };

		at += operand.is_signed || operand.is_float;
		operand.size = *at - '0';
		operands[count++] = operand;
	}
	return (struct note_arguments){ operands, count, 8, NULL, &without_symbols };
}

// Among the built-in declarations, unless there is a list.
static char *choose(const signature_list *own, const char *provider, const char *name,
		    const char *sizes)
{
	const struct usdt_site site = { .provider = provider, .name = name };
	const struct note_arguments note = note_of(sizes);
	const struct signature *found =
		signature_find(own ?: signature_builtins(provider), &site, &note);

	return found ? signature_describe(found) : xstrdup("none");
}

Test(signature, agrees_with_the_note_or_not)
{
	static const struct {
		const char *declarations, *sizes;
		bool in_a_file, when_inline;
	} cases[] = {
		{ "int, char *", "-48", true, true }, { "int", "-48", false, true },
		{ "char *", "-4", false, false },     { "char s[n], int n", "4-4", false, false },
		{ "void *", "4", false, true },	      { "void *", "f8", false, false },
		{ "int", "8", false, true },	      { "int", "-8", true, true },
		{ "long", "1", true, true },	      { "int", "f4", false, true },
		{ "double", "f8", true, true },	      { "double", "8", true, true },
		{ "double", "-8", false, true },      { "double", "-4", false, false },
		{ "float", "2", false, false },	      { "Unknown u", "f8", true, true },
	};

	for (size_t i = 0; i < LENGTH(cases); i++) {
		const struct note_arguments note = note_of(cases[i].sizes);
		struct signature signature;
		struct diag_message why;

		cr_assert(!diag_captured(&why, signature_parse(&signature, cases[i].declarations)));
		cr_expect_eq(signature_agrees(&signature, &note), cases[i].when_inline, "case %zu",
			     i);
		signature.file = "x.d";
		cr_expect_eq(signature_agrees(&signature, &note), cases[i].in_a_file, "case %zu",
			     i);
		signature_free(&signature);
	}
}

Test(signature, span_pragmas)
{
	static const char source[] =
		"provider p {\n#pragma usdtprobe span my-job a(char *text, int n) b cancel c inner d\n"
		"#pragma usdtprobe span plain a b\n};";
	signature_list list = { 0 };
	const struct span_declaration *span;

	cr_assert(!signature_parse_providers(&list, "x.d", source, strlen(source)));
	cr_assert_eq(list.spans.count, 2);
	span = list.spans.items;
	cr_expect_str_eq(span->name, "my-job");
	cr_expect_str_eq(span->start_signature, "char *text, int n");
	cr_expect_str_eq(span->probes[ROLE_END], "b");
	cr_expect_str_eq(span->probes[ROLE_CANCEL], "c");
	cr_expect_str_eq(span->probes[ROLE_INNER], "d");
	cr_expect(span[0].is_single && !span[1].is_single && !span[1].start_signature);
	signature_list_free(&list);

	expect_file("#pragma usdtprobe span s a b\n", "!inside its provider's braces");
	expect_file("provider p {\n#pragma usdtprobe span s a\n};", "!x.d:2: expected '#pragma");
	expect_file("provider p {\n#pragma usdtprobe span s a(int n b\n};",
		    "!not closed on its line");
	expect_file("provider p {\n#pragma usdtprobe span s a(void n) b\n};",
		    "!x.d:2: an argument cannot be void");
}

Test(builtin, applies_where_the_note_agrees)
{
	expect_text(choose(NULL, "postgresql", "query__start", "8"), "char *query");
	expect_text(choose(NULL, "postgresql", "query__start", "4"), "none");
	expect_text(choose(NULL, "postgresql", "query__start", "88"), "none");
	expect_text(choose(NULL, "other", "query__start", "8"), "none");
	expect_text(choose(NULL, "postgresql", "sort__done", "18"), "int external, int64_t space");
	expect_text(choose(NULL, "python", "gc-start", "4"), "int generation");
	expect_text(choose(NULL, "python", "gc__start", "8"), "none");
	expect_text(choose(NULL, "hotspot", "vmops__end", "884"),
		    "char operation[operation_len], long operation_len, int mode");
	expect_text(choose(NULL, "hotspot_jni", "CallStaticShortMethodV__return", "2"),
		    "short result");
	expect_text(choose(NULL, "libc", "mutex_entry", "8"), "void *mutex");
	expect_text(choose(NULL, "libc", "memory_malloc_retry", "8"), "unsigned long size");
}

Test(builtin, keeps_its_companion_beside_the_users_declarations)
{
	static const char source[] =
		"provider python { probe function__entry(int a); probe function__entry(int a, int b); };";
	const struct usdt_site site = { .provider = "python", .name = "function__entry" };
	signature_list own = { 0 };
	struct diag_message why;

	cr_assert(!diag_captured(&why,
				 signature_parse_providers(&own, "x.d", source, strlen(source))));
	expect_text(choose(&own, "python", "function__entry", "44"), "int a, int b");
	expect_text(choose(&own, "python", "function__entry", "884"), "none");
	cr_expect_str_eq(signature_companion(&own, &site), "line");
	signature_list_free(&own);
}

static void expect_built_in(const struct signature *declared)
{
	char sizes[USDT_OPERANDS_MAX + 1] = "", *expected = signature_describe(declared);

	for (size_t i = 0; i < declared->count; i++) {
		const struct type *type = declared->parameters[i].type;

		cr_expect(type->kind != TYPE_UNDECLARED || type->enumeration, "in %s",
			  declared->probe);
		sizes[i] = '0' + (type->enumeration ? 4 : type_size(type, 8));
	}
	// The declaration for a file without that symbol comes next, and is checked in its turn.
	if (!declared->required_symbol)
		expect_text(choose(NULL, declared->provider, declared->probe, sizes), expected);
	free(expected);
}

Test(builtin, has_every_declaration_in_the_folder)
{
	static char text[1 << 16];
	glob_t paths;

	cr_assert(!glob("signatures/*.d", 0, NULL, &paths));
	for (size_t i = 0; i < paths.gl_pathc; i++) {
		FILE *file = fopen(paths.gl_pathv[i], "r");
		size_t size = fread(text, 1, sizeof text, file);
		signature_list list = { 0 };
		struct diag_message why;

		fclose(file);
		cr_assert(!diag_captured(&why, signature_parse_providers(&list, paths.gl_pathv[i],
									 text, size)),
			  "%s", why.text);
		cr_expect_str_empty(why.text);
		vec_each(declared, &list)
			expect_built_in(declared);
		signature_list_free(&list);
	}
	globfree(&paths);
}
