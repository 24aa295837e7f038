// How the step machine reads, compares and hashes texts.
#include "machine_fixture.h"

#include <criterion/criterion.h>
#include <fnmatch.h>
#include <stdio.h>
#include <uchar.h>

#define TEXT "char *text"

static int site;

TestSuite(machine_text, .fini = machine_stop);

static void start(struct ask ask, const char *declarations)
{
	site = START(declarations, ask);
}

static void fire_text(const char *text)
{
	FIRE(tested, site, machine_string(tested, text));
}

// Returns the address of bytes whose first `before` end the page.
static uint64_t put_at_end_of(int page, size_t before, const void *bytes, size_t size)
{
	tested->next_address = MACHINE_MEMORY + (page + 1) * TEXT_PAGE - before;
	return machine_put(tested, bytes, size);
}

Test(machine_text, a_string_is_cut_only_if_it_is_longer_than_the_limit)
{
	start((struct ask){ .string_max = 16 }, TEXT);
	fire_text("");
	fire_text("fifteen letters");
	fire_text("sixteen letters!");
	fire_text("seventeen letters");
	EXPECT_ANSWER("\"\"\n\"fifteen letters\"\n\"sixteen letters!\"\n\"seventeen letter\"...\n");
}

Test(machine_text, strings_of_each_length_arrive_whole)
{
	char text[200] = "", line[sizeof text + 3];

	start((struct ask){ 0 }, TEXT);
	for (size_t length = 0; length < sizeof text - 1; length++) {
		fire_text(text);
		snprintf(line, sizeof line, "\"%s\"\n", text);
		EXPECT_ANSWER(line);
		text[length] = (char)('a' + length % 26);
	}
}

Test(machine_text, an_unreadable_string_is_unknown_and_spoils_no_other_value)
{
	start((struct ask){ 0 }, "char *text, long n");
	tested->pages[1] = PAGE_UNMAPPED;
	FIRE(tested, site, 0, 1);
	FIRE(tested, site, MACHINE_MEMORY + TEXT_PAGE, 2);
	FIRE(tested, site, UINT64_MAX, 3);
	FIRE(tested, site, machine_string(tested, "fine"), 4);
	EXPECT_ANSWER("? 1\n? 2\n? 3\n\"fine\" 4\n");
}

Test(machine_text, a_string_goes_on_in_a_page_that_must_be_brought_in)
{
	start((struct ask){ 0 }, TEXT);
	tested->pages[1] = PAGE_SWAPPED_OUT;
	FIRE(tested, site, put_at_end_of(0, 4, "two pages", 10));
	EXPECT_ANSWER("\"two pages\"\n");
}

Test(machine_text, a_string_at_the_end_of_a_mapping_is_cut_only_if_it_has_no_nul)
{
	start((struct ask){ 0 }, TEXT);
	tested->pages[1] = tested->pages[3] = PAGE_UNMAPPED;
	FIRE(tested, site, put_at_end_of(0, 4, "end", 4));
	FIRE(tested, site, put_at_end_of(2, 4, "endless", 8));
	EXPECT_ANSWER("\"end\"\n\"endl\"...\n");
}

Test(machine_text, a_number_is_read_across_a_page_that_must_be_brought_in)
{
	start((struct ask){ .fields = "*(long *)p" }, "void *p");
	tested->pages[1] = PAGE_SWAPPED_OUT;
	tested->pages[3] = PAGE_UNMAPPED;
	FIRE(tested, site, put_at_end_of(0, 3, &(int64_t){ -1234567890123 }, 8));
	FIRE(tested, site, put_at_end_of(2, 3, &(int64_t){ 1 }, 8));
	EXPECT_ANSWER("-1234567890123\n?\n");
}

Test(machine_text, wide_text_becomes_utf8)
{
	static const char16_t narrow[] = u"aé€😀";
	static const char32_t wide[] = { 'a', 0x1f600, 0x110000, 0 };

	start((struct ask){ 0 }, "char16_t *narrow, char32_t *wide");
	FIRE(tested, site, machine_put(tested, narrow, sizeof narrow),
	     machine_put(tested, wide, sizeof wide));
	EXPECT_ANSWER("\"aé€😀\" \"a😀\xef\xbf\xbd\"\n");
}

Test(machine_text, wide_text_is_cut_between_characters)
{
	static const char16_t text[] = u"€€€€€€€";

	start((struct ask){ .string_max = 16 }, "char16_t *text");
	FIRE(tested, site, machine_put(tested, text, sizeof text));
	EXPECT_ANSWER("\"€€€€€\"...\n");
}

Test(machine_text, a_counted_string_ends_at_its_length)
{
	uint64_t text;

	start((struct ask){ .fields = "text", .string_max = 16 }, "char text[length], long length");
	text = machine_put(tested, "ab\0defghijklmnopqrs", 20);
	FIRE(tested, site, text, 2);
	FIRE(tested, site, text, 4);
	FIRE(tested, site, text, 17);
	FIRE(tested, site, 0, 0);
	FIRE(tested, site, text, -1);
	EXPECT_ANSWER("\"ab\"\n\"ab\\0d\"\n\"ab\\0defghijklmnop\"...\n\"\"\n?\n");
}

Test(machine_text, an_undeclared_argument_is_text_if_it_points_to_some)
{
	start((struct ask){ 0 }, NULL);
	FIRE(tested, site, machine_string(tested, "first"), 7);
	EXPECT_ANSWER("\"first\" 7\n");
	FIRE(tested, site, machine_string(tested, "second"), 8);
	EXPECT_ANSWER("\"second\" 8\n");
}

Test(machine_text, a_guess_brings_in_no_page)
{
	start((struct ask){ .fields = "arg0" }, NULL);
	tested->pages[0] = PAGE_SWAPPED_OUT;
	fire_text("cold");
	EXPECT_ANSWER("268435456\n");
	cr_expect_eq(tested->pages[0], PAGE_SWAPPED_OUT);
}

Test(machine_text, the_thread_is_described)
{
	start((struct ask){ .fields = "comm,comm == \"tester\",pid,tid,uid,cpu" }, "");
	tested->hit.tid = 101;
	tested->hit.uid = 1000;
	tested->hit.cpu = 3;
	FIRE(tested, site, 0);
	memcpy(tested->hit.comm, "fifteen letters", COMM_SIZE);
	FIRE(tested, site, 0);
	memcpy(tested->hit.comm, "short\0leftovers", COMM_SIZE);
	FIRE(tested, site, 0);
	EXPECT_ANSWER("\"tester\" 1 100 101 1000 3\n\"fifteen letters\" 0 100 101 1000 3\n"
		      "\"short\" 0 100 101 1000 3\n");
}

Test(machine_text, texts_are_equal_only_if_every_byte_is)
{
	char left[80] = "", right[sizeof left];

	start((struct ask){ .fields = "str(a) == str(b)" }, "char *a, char *b");
	for (size_t length = 0; length < sizeof left - 1; length++) {
		uint64_t shorter = machine_string(tested, left), same;

		left[length] = 'x';
		memcpy(right, left, sizeof left);
		right[length] = 'y';
		same = machine_string(tested, left);
		FIRE(tested, site, same, machine_string(tested, left));
		FIRE(tested, site, same, machine_string(tested, right));
		FIRE(tested, site, same, shorter);
		FIRE(tested, site, shorter, same);
		EXPECT_ANSWER("1\n0\n0\n0\n");
	}
}

Test(machine_text, literals_of_each_length_equal_only_themselves)
{
	char text[80] = "", field[sizeof text + 16];

	for (size_t length = 0; length < sizeof text - 1; length++) {
		snprintf(field, sizeof field, "text == \"%s\"", text);
		start((struct ask){ .fields = field }, TEXT);
		fire_text(text);
		text[length] = (char)('a' + length % 26);
		fire_text(text);
		EXPECT_ANSWER("1\n0\n");
	}
}

Test(machine_text, what_a_cut_has_left_out_makes_an_answer_unknown)
{
	start((struct ask){ .fields = "str(a) == str(b), a ~ \"a*\", a ~ \"b*\", a ~ \"*z\"",
			    .string_max = 16 },
	      "char *a, char *b");
	FIRE(tested, site, machine_string(tested, "abcdefghijklmnopqrz"),
	     machine_string(tested, "abcdefghijklmnopqry"));
	EXPECT_ANSWER("? 1 0 ?\n");
}

static void append_random(char *text, const char *const *parts, size_t count, unsigned short *seed)
{
	for (long left = nrand48(seed) % 7; left; left--)
		text = stpcpy(text, parts[nrand48(seed) % count]);
}

Test(machine_text, globs_agree_with_fnmatch)
{
	static const char *const elements[] = { "a", "b",    "*",    "*",	    "?",
						"/", "[ab]", "[!a]", "[[:digit:]]", "[a-c]" };
	static const char *const letters[] = { "a", "a", "b", "c", "1", "/", "*", "aaaaaaaab" };
	unsigned short seed[3] = { 1, 2, 3 };
	int matches = 0;

	for (int round = 0; round < 150; round++) {
		char pattern[80] = "", field[sizeof pattern + 16];

		append_random(pattern, elements, LENGTH(elements), seed);
		snprintf(field, sizeof field, "text ~ \"%s\"", pattern);
		start((struct ask){ .fields = field }, TEXT);
		for (int i = 0; i < 40; i++) {
			char text[80] = "";
			bool is_match;

			append_random(text, letters, LENGTH(letters), seed);
			is_match = !fnmatch(pattern, text, 0);
			matches += is_match;
			fire_text(text);
			machine_end_interval(tested);
			cr_assert_str_eq(machine_answer(tested, 0), is_match ? "1\n" : "0\n",
					 "'%s' ~ '%s'", text, pattern);
		}
	}
	cr_expect_gt(matches, 300);
}

// A text of `length` x's, but for the last.
static void fire_long_text(size_t length, char last)
{
	char *text = memset(xcalloc(length + 1, 1), 'x', length);

	text[length - 1] = last;
	tested->next_address = MACHINE_MEMORY + length % 7;
	fire_text(text);
	free(text);
}

Test(machine_text, long_keys_that_differ_only_past_the_cut_stay_apart)
{
	static const size_t lengths[] = { 17, 29, 30, 5000, 70000 };

	start((struct ask){ .kind = QUESTION_COUNT, .fields = "text", .string_max = 16 }, TEXT);
	for (size_t i = 0; i < LENGTH(lengths); i++) {
		fire_long_text(lengths[i], 'a');
		fire_long_text(lengths[i], 'b');
		fire_long_text(lengths[i], 'a');
		EXPECT_ANSWER("\"xxxxxxxxxxxxxxxx\"...: 2\n\"xxxxxxxxxxxxxxxx\"...: 1\n");
	}
}

Test(machine_text, a_key_past_the_limit_is_counted_as_lost)
{
	start((struct ask){ .kind = QUESTION_COUNT, .fields = "text" }, TEXT);
	fire_long_text(KEY_TAIL_MAX + 2 * TEXT_PIECE, 'a');
	EXPECT_ANSWER("");
	cr_expect_eq(machine_totals(tested, 0).outcomes[OUTCOME_KEY_TOO_LONG], 1);
}
