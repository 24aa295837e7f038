// What shape() makes of SQL, in the real step machine.
#include "machine_fixture.h"

#include "common/sink.h"

#include <criterion/criterion.h>
#include <ctype.h>
#include <stdio.h>

#define TEXT "char *text"

struct example {
	const char *statement, *shape;
};

static int site;

TestSuite(machine_shape, .fini = machine_stop);

static void start(struct ask ask)
{
	ask.fields = ask.fields ?: "shape(text)";
	site = START(TEXT, ask);
}

static void fire(const char *statement)
{
	tested->next_address = MACHINE_MEMORY;
	FIRE(tested, site, machine_string(tested, statement));
}

// Fires `before`, then `part` so many times, then `after`.
static void fire_long(const char *before, const char *part, size_t count, const char *after)
{
	struct sink text;

	sink_open_memory(&text);
	sink_text(&text, before);
	while (count--)
		sink_text(&text, part);
	sink_text(&text, after);
	fire(sink_string(&text));
	sink_close(&text);
}

static void expect_shape(const char *statement, const char *shape)
{
	char line[1024];

	fire(statement);
	machine_end_interval(tested);
	snprintf(line, sizeof line, "\"%s\"\n", shape);
	cr_assert_str_eq(machine_answer(tested, 0), line, "%s\ngives %sand not %s", statement,
			 machine_answer(tested, 0), line);
}

static void expect_shapes(const struct example *examples, size_t count)
{
	start((struct ask){ 0 });
	for (size_t i = 0; i < count; i++)
		expect_shape(examples[i].statement, examples[i].shape);
}

#define EXPECT_SHAPES(...)                               \
	expect_shapes((struct example[]){ __VA_ARGS__ }, \
		      LENGTH(((struct example[]){ __VA_ARGS__ })))

Test(machine_shape, strings)
{
	EXPECT_SHAPES(
		{ "select 'a', '', 'it''s', ''''", "SELECT ?, ?, ?, ?" },
		{ "select '-- /* $$ \" ?', a", "SELECT ?, a" },
		{ "select 'c:\\', a", "SELECT ?, a" },
		{ "select E'it\\'s', e'\\\\', e'a''\\'', a", "SELECT ?, ?, ?, a" },
		{ "select 'one'\n  'string', e'a' -- c\n '\\'', a", "SELECT ?, ?, a" },
		{ "select B'01', x'1f', N'a', U&'d\\0061t', u&'a\\'", "SELECT ?, ?, ?, ?, ?" },
		{ "select date'2020-01-01', type'a\\', u&b", "SELECT date ?, type ?, u & b" },
		{ "select 'no end", "SELECT ?" });
}

Test(machine_shape, dollar_quotes)
{
	EXPECT_SHAPES({ "select $$it's$$, $$$$, a", "SELECT ?, ?, a" },
		      { "select $f$ $$ $g$ $F$ $ff$ $f $f$, a", "SELECT ?, a" },
		      { "select $tag$ $other$tag$, a", "SELECT ?, a" },
		      { "select $$ $1 $a$$, a", "SELECT ?, a" },
		      { "select $é_1$ $è_1$ $é_2$ $é_1$, a", "SELECT ?, a" });
}

Test(machine_shape, numbers_and_parameters)
{
	EXPECT_SHAPES({ "select 0, 42, 3.5, 4., .001, 5e2, 1.925E-3, 1.e+3",
			"SELECT ?, ?, ?, ?, ?, ?, ?, ?" },
		      { "select 1_000, 0x1F, 0o17, 0B1_0, 0x1e-1", "SELECT ?, ?, ?, ?, ? - ?" },
		      { "select $1, $23::int, $1.a, $2[1]", "SELECT ?, ?::int, ?.a, ?[?]" },
		      { "select ? where a=? and b in (?,?)", "SELECT ? WHERE a = ? AND b IN (?)" });
}

Test(machine_shape, a_sign_is_part_of_its_number_and_a_subtraction_is_not)
{
	EXPECT_SHAPES(
		{ "select -1, - 2, +3, -.5, - -1, (-1), -$1", "SELECT ?, ?, ?, ?, ?, (?), ?" },
		{ "a-1, a - 1, a -1, (a)-1, a[1]-1, 2-1",
		  "a - ?, a - ?, a - ?, (a) - ?, a[?] - ?, ? - ?" },
		{ "a=-1 and a<-1 and a+-1>a*-1 and a- -1",
		  "a = ? AND a < ? AND a + ? > a * ? AND a - ?" },
		{ "between -2 and -1 limit -1", "BETWEEN ? AND ? LIMIT ?" },
		{ "case when a then -1 else -2 end -3", "CASE WHEN a THEN ? ELSE ? END - ?" },
		{ "select -a, - - a, a=-b, null-1", "SELECT -a, - -a, a = -b, ? - ?" });
}

Test(machine_shape, true_false_and_null_are_literals_except_in_tests)
{
	EXPECT_SHAPES({ "set a = TRUE, b = false, c = Null", "SET a = ?, b = ?, c = ?" },
		      { "a is null or a is not null or a is true",
			"a IS NULL OR a IS NOT NULL OR a IS TRUE" },
		      { "nullif(nul, true_), t.null", "nullif(nul, true_), t.null" });
}

Test(machine_shape, names)
{
	EXPECT_SHAPES({ "SeLeCt T1.Col_2, a$1, _9, b$$ FROM Selection",
			"SELECT t1.col_2, a$1, _9, b$$ FROM selection" },
		      { "select \"A  1\", \"it's \"\"2\"\" --\".\"select\"",
			"SELECT \"A  1\", \"it's \"\"2\"\" --\".\"select\"" },
		      { "select `A 1`, `a``'b` from`t`", "SELECT `A 1`, `a``'b` FROM `t`" },
		      { "select U&\"A 1\"", "SELECT u&\"A 1\"" },
		      { "select Größe1, 日本 from É where a='é'",
			"SELECT größe1, 日本 FROM É WHERE a = ?" });
}

Test(machine_shape, spacing_and_operators)
{
	EXPECT_SHAPES(
		{ "\t select\r\n a ,b\f,count ( * ) , t . * ", "SELECT a, b, count(*), t.*" },
		{ "where(a<=1)and(b!=2)or c<>3", "WHERE (a <= ?) AND (b <> ?) OR c <> ?" },
		{ "a->>'k'||b#-c<->d-|-e@>f!~*g", "a ->> ? || b #- c <-> d -|- e @> f !~* g" },
		{ "a?'k' and a?|b and a@?'$'", "a ? ? AND a ?| b AND a @? ?" },
		{ "a :: int [ ], b [ 1 : 2 ], a/b", "a::int[], b[?:?], a / b" }, { "", "" });
}

Test(machine_shape, comments_and_semicolons)
{
	EXPECT_SHAPES({ "/* it's */select/**/a--'\r,b -- end", "SELECT a, b" },
		      { "a /* 1 /* 2 /*/ 3 */ **/ 1 */ b /***/ c", "a b c" },
		      { "a=/* c */-/* c */1, a*--c\n2", "a = ?, a * ?" },
		      { "a /* /* no end */", "a" }, { "/* the depth starts afresh */ a", "a" },
		      { "select 1 ; -- done", "SELECT ?" },
		      { ";begin;;select -1;end;", "BEGIN; SELECT ?; END" });
}

Test(machine_shape, lists)
{
	EXPECT_SHAPES(
		{ "a in(1) or a not in (1,-2,'x',null,$1)", "a IN (?) OR a NOT IN (?)" },
		{ "array[1,2], array [[1,2],[3,4]], array[]", "ARRAY[?], ARRAY[[?, ?]], ARRAY[]" },
		{ "a in ($1::uuid, $2::uuid, b, c, 1, 2)", "a IN (?::uuid, b, c, ?)" },
		{ "(a, b) in ((1,2), (3,4), (5,6))", "(a, b) IN ((?, ?))" },
		{ "a in (a_long_name_1, a_long_name_2, a_long_name_2)",
		  "a IN (a_long_name_1, a_long_name_2)" },
		{ "a in (select b from t where c in (1,2)), 1, 2",
		  "a IN (SELECT b FROM t WHERE c IN (?)), ?, ?" },
		{ "select 1, 2, f(1, 2), (1), (2)", "SELECT ?, ?, f(?, ?), (?), (?)" },
		{ "a in (,,)), 1, 1", "a IN (,,)), ?, ?" });
}

Test(machine_shape, rows)
{
	EXPECT_SHAPES(
		{ "insert into t (a,b) values(1,'x')", "INSERT INTO t(a, b) VALUES (?, ?)" },
		{ "values (1,now()),(2,now()) , (3,now()) returning a",
		  "VALUES (?, now()) RETURNING a" },
		{ "values (1,array[1]), (2,array[1,2,3])", "VALUES (?, ARRAY[?])" },
		{ "values (1), (default), (default), (2), (3)", "VALUES (?), (DEFAULT), (?)" },
		{ "from (values (1),(2)) a, (values (1),(2)) b",
		  "FROM (VALUES (?)) a, (VALUES (?)) b" },
		{ "array[array[array[array[array[1,2]]],3,4]]",
		  "ARRAY[ARRAY[ARRAY[ARRAY[ARRAY[?, ?]]], ?]]" });
}

Test(machine_shape, it_is_text_like_any_other)
{
	start((struct ask){
		.filter = "shape(text) ~ \"SELECT*\" && shape(text) != shape(\"select 0\")",
		.fields = "str(shape(text), 6), shape(str(text, 10)), shape(text + 7), text" });
	fire("select 1");
	fire("update t");
	fire("select a+1, b");
	FIRE(tested, site, 0);
	EXPECT_ANSWER("\"SELECT\" \"SELECT a + ?\" \"a + ?, b\" \"select a+1, b\"\n");
}

Test(machine_shape, the_shape_of_an_unknown_text_is_unknown)
{
	start((struct ask){ .fields = "shape(text), 7" });
	FIRE(tested, site, 0);
	EXPECT_ANSWER("? 7\n");
}

Test(machine_shape, counted_and_wide_statements_are_read_past_the_limit_too)
{
	static const uint16_t wide[] = u"select 'a literal that is long', é";
	static const char counted[] = "select 'a literal that is long', abc";

	site = START("char16_t *wide, char text[length], long length",
		     { .fields = "shape(wide), shape(text)", .string_max = 16 });
	FIRE(tested, site, machine_put(tested, wide, sizeof wide), machine_string(tested, counted),
	     strlen(counted) - 2);
	EXPECT_ANSWER("\"SELECT ?, é\" \"SELECT ?, a\"\n");
}

Test(machine_shape, long_literals_cut_nothing)
{
	start((struct ask){ .kind = QUESTION_COUNT, .fields = "shape(text + 1)" });
	for (size_t count = 0; count < 100000; count = count * 3 + 1) {
		fire_long(" a in (", "12345, ", count, "1) and b");
		fire_long(" a in ('", "x''", count, "') and b");
	}
	EXPECT_ANSWER("\"a IN (?) AND b\": 24\n");
}

Test(machine_shape, a_long_shape_is_cut_but_stays_apart_from_others)
{
	start((struct ask){ .kind = QUESTION_COUNT, .string_max = 16 });
	fire_long("select ", "a, ", 5000, "b = 1");
	fire_long("select ", "a,", 5000, "b = 'x'");
	fire_long("select ", "a, ", 5000, "c = 1");
	machine_end_interval(tested);
	cr_expect_eq(occurrences("\"SELECT a, a, a, \"...: 2\n", machine_answer(tested, 0)), 1);
	cr_expect_eq(occurrences("\"SELECT a, a, a, \"...: 1\n", machine_answer(tested, 0)), 1);
}

Test(machine_shape, statements_past_the_limits_are_cut_at_one_place)
{
	static const char *const parts[][3] = {
		{ "a in (", "12345, ", "\"a IN (?\"...: 16\n" },
		{ "values ", "(12, 'x'), ", "\"VALUES (?, ?)\"...: 16\n" },
		{ "select ", "1+1+1+1+", "\"SELECT ? + ? + ?\"...: 16\n" },
	};

	for (size_t i = 0; i < LENGTH(parts); i++) {
		start((struct ask){ .kind = QUESTION_COUNT, .string_max = 16 });
		for (int spaces = 0; spaces < 16; spaces++) {
			char before[32];

			snprintf(before, sizeof before, "%*s%s", spaces, "", parts[i][0]);
			fire_long(before, parts[i][1], (KEY_TAIL_MAX + 4096) / strlen(parts[i][1]),
				  "");
		}
		EXPECT_ANSWER(parts[i][2]);
	}
}

Test(machine_shape, a_statement_that_runs_out_of_its_mapping_is_cut)
{
	start((struct ask){ 0 });
	tested->pages[1] = PAGE_UNMAPPED;
	tested->next_address = MACHINE_MEMORY + TEXT_PAGE - strlen("select 12");
	FIRE(tested, site, machine_string(tested, "select 1234"));
	EXPECT_ANSWER("\"SELECT ?\"...\n");
}

static unsigned seed = 1;

#define ANY(array) ((array)[rand_r(&seed) % LENGTH(array)])

static void write_gap(struct sink *text, bool may_be_empty)
{
	static const char *const gaps[] = { " ", "\n\t", "/**/", " -- it's $$ /*\n",
					    "/* ' /* \" */ -- */" };

	for (int count = rand_r(&seed) % 3 + !may_be_empty; count; count--)
		sink_text(text, ANY(gaps));
}

static void write_literal(struct sink *text)
{
	static const char *const literals[] = {
		"0",	      "-17",   "1.5e-3", ".5",	   "0xFF",	  "1_000",  "$12",
		"NULL",	      "true",  "''",	 "'a''b'", "'\\'",	  "'--,)'", "E'\\',('",
		"U&'\\0061'", "B'01'", "x'1f'",	 "$$'$$",  "$a$$b$ $$a$", "'é'",
	};

	sink_text(text, ANY(literals));
}

// In a pattern, ? is a literal, {...} is there once or more with commas between, a space is a gap,
// and _ is a gap that may be empty.
static const char *write_statement(struct sink *text, const char *pattern)
{
	for (; *pattern && *pattern != '}'; pattern++) {
		if (*pattern == '{') {
			for (int more = rand_r(&seed) % 4; more; more--) {
				write_statement(text, pattern + 1);
				sink_text(text, ",");
			}
			pattern = write_statement(text, pattern + 1);
		} else if (*pattern == '?') {
			write_literal(text);
		} else if (*pattern == ' ' || *pattern == '_') {
			write_gap(text, *pattern == '_');
		} else {
			sink_printf(text, "%c", rand_r(&seed) % 2 ? *pattern : toupper(*pattern));
		}
	}
	return pattern;
}

// With the lower limit, nearly every statement is read in pieces, which end anywhere in it.
Test(machine_shape, literals_spacing_comments_and_case_never_change_a_shape)
{
	static const struct example patterns[] = {
		{ "_select a_,_f_(_?_,_?_)_from t where b_=_? and c in_({_?_})_;_",
		  "SELECT a, f(?, ?) FROM t WHERE b = ? AND c IN (?)" },
		{ "update t set a_=_a_+_?_,_b_=_b_- ? where t_._c_<=_? or d is not null_",
		  "UPDATE t SET a = a + ?, b = b - ? WHERE t.c <= ? OR d IS NOT NULL" },
		{ "insert into t values{_(_?_::_int_,_now_(_)_,_array_[{_?_}]_)_}returning_*",
		  "INSERT INTO t VALUES (?::int, now(), ARRAY[?]) RETURNING *" },
	};
	static const uint32_t limits[] = { 4096, 80 };

	for (size_t i = 0; i < LENGTH(limits); i++) {
		start((struct ask){ .string_max = limits[i] });
		for (int round = 0; round < 1500; round++) {
			const struct example *pattern = &ANY(patterns);
			struct sink text;

			sink_open_memory(&text);
			sink_printf(&text, "%*s", rand_r(&seed) % TEXT_PIECE, "");
			write_statement(&text, pattern->statement);
			expect_shape(sink_string(&text), pattern->shape);
			sink_close(&text);
		}
	}
}

// The sanitizers watch this one too.
Test(machine_shape, any_bytes_give_the_same_shape_after_any_others)
{
	static const char *const parts[] = { "in(", "values(", "array[", "(", ")",  "),(",
					     ",",   "1",       "-",	 "a", " ",  "'",
					     "$",   "/*",      "*/",	 ";", "\"", "null" };

	start((struct ask){ .fields = "shape(text)" });
	for (int round = 0; round < 2000; round++) {
		struct sink text;
		const char *lines;

		sink_open_memory(&text);
		for (int count = rand_r(&seed) % 40; count; count--)
			sink_text(&text, ANY(parts));
		fire(sink_string(&text));
		fire(sink_string(&text));
		machine_end_interval(tested);
		lines = machine_answer(tested, 0);
		cr_assert(!strncmp(lines, lines + strlen(lines) / 2, strlen(lines) / 2),
			  "%s gives\n%s", sink_string(&text), lines);
		sink_close(&text);
	}
}
