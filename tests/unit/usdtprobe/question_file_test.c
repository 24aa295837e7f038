#include "common/sink.h"
#include "query/question_file.h"

#include <criterion/criterion.h>

// Each question as "ORIGIN name|word|word;", or "!" and the mistake.
static void expect_reading(const char *text, const char *wanted)
{
	question_lines lines = { 0 };
	struct diag_message why;
	int error = diag_captured(&why, question_file_parse(&lines, "q", text, strlen(text)));
	struct sink reading;

	sink_open_memory(&reading);
	if (error)
		sink_printf(&reading, "!%.*s", (int)strlen(wanted) - 1, why.text);
	for (size_t i = 0; !error && i < lines.count; i++) {
		sink_printf(&reading, "%s %s", lines.items[i].origin, lines.items[i].name);
		vec_each(word, &lines.items[i].words)
			sink_printf(&reading, "|%s", *word);
		sink_text(&reading, ";");
	}
	cr_expect_str_eq(sink_string(&reading), wanted);
	sink_close(&reading);
	question_lines_free(&lines);
}

Test(question_file, words_are_quoted_as_in_sh)
{
	expect_reading("a: x 'y  z' \"s == \\\"b\\\"\" c\\ d e'f'\"g\" ''",
		       "q:1 a|x|y  z|s == \"b\"|c d|efg|;");
	expect_reading("a: '\\n' \"\\n\\\\\" '#' b#c", "q:1 a|\\n|\\n\\|#|b#c;");
}

Test(question_file, nothing_is_expanded)
{
	expect_reading("a: * ~ $HOME $(id) `id` a;b <c >d &",
		       "q:1 a|*|~|$HOME|$(id)|`id`|a;b|<c|>d|&;");
}

Test(question_file, a_name_ends_at_the_first_colon)
{
	expect_reading("a:p:n\n  b-2_c\t: count p:n", "q:1 a|p:n;q:2 b-2_c|count|p:n;");
}

Test(question_file, every_way_to_save_it_reads_alike)
{
	static const char *const texts[] = {
		"# one\n\na: x \\\n  y # two\nb: 'z'\n",
		"# one\r\n\r\na: x \\\r\n  y # two\r\nb: 'z'\r\n",
		"# one\r\ra: x \\\r  y # two\rb: 'z'",
		"\xef\xbb\xbf# it's one\n \t\na: x \\ \t\n\ty\n\ufeffb:\u00a0'z'  \n\n\n",
	};

	for (size_t i = 0; i < LENGTH(texts); i++)
		expect_reading(texts[i], "q:3 a|x|y;q:5 b|z;");
}

Test(question_file, a_quoted_word_may_have_several_lines)
{
	expect_reading("a: 'x &&\r\n y'\r\nb: \"c\\\nd\"", "q:1 a|x &&\n y;q:3 b|cd;");
}

Test(question_file, mistakes_say_what_is_wrong)
{
	expect_reading("count tick", "!a question starts with its name");
	expect_reading("1st: tick", "!a question starts with its name");
	expect_reading("a: # later\n tick", "!nothing follows 'a:'");
	expect_reading("a: 'tick", "!a ' is never closed");
	expect_reading("a: \"tick\\", "!a \" is never closed");
	expect_reading("a: --if \xe2\x80\x98n\xe2\x80\x99", "!\xe2\x80\x98 is a curly quote");
	expect_reading("# nothing\n", "!q has no questions");
	expect_reading("", "!q has no questions");
}
