#include "cli/common/options.h"
#include "common/clock.h"
#include "common/memory.h"

#include <criterion/criterion.h>
#include <criterion/redirect.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

enum { SEEN_MAX = 256 };

static const struct command_line line = {
	.synopsis = "usage: tool [OPTION...]\n",
	.examples = "  tool -q\n",
	.options =
		(const struct option_spec[]){
			{ 0, NULL, NULL, "Heading" },
			{ 'q', "quiet", NULL, "say less" },
			{ 'n', "count", "N", "how many" },
			{ OPTION_LONG_ONLY, "format", "F", "which form" },
			{ 0 },
		},
};
static const char *const forms[] = { "text", "json", NULL };

static void note_option(void *context, int id, const char *value)
{
	char *seen = context;
	int letter = id == OPTION_OPERAND ? '_' : id == OPTION_LONG_ONLY ? 'f' : id;

	snprintf(seen + strlen(seen), SEEN_MAX - strlen(seen), "%c=%s ", letter,
		 value ? value : "");
}

// What the handler saw, then "--" and the words after it.
static const char *parsed(const char *call)
{
	static char seen[SEEN_MAX], words[SEEN_MAX];
	char *argv[32] = { "tool" }, **rest;
	int argc = 1;

	seen[0] = '\0';
	snprintf(words, sizeof words, "%s", call);
	for (char *word = strtok(words, " "); word; word = strtok(NULL, " "))
		argv[argc++] = word;
	rest = options_parse(&line, argc, argv, note_option, seen);
	if (rest)
		note_option(seen, '-', NULL);
	for (; rest && *rest; rest++)
		note_option(seen, '+', *rest);
	return seen;
}

Test(options, options_and_operands_come_in_their_order)
{
	cr_expect_str_eq(parsed(""), "");
	cr_expect_str_eq(parsed("a -qn5 b --format=json --count -1 -"),
			 "_=a q= n=5 _=b f=json n=-1 _=- ");
}

Test(options, words_after_two_dashes_are_left_alone)
{
	cr_expect_str_eq(parsed("a -- ls -q -- --help"), "_=a -= +=ls +=-q +=-- +=--help ");
	cr_expect_str_eq(parsed("a --"), "_=a -= ");
	cr_expect_str_eq(parsed("-n --"), "n=-- ");
}

Test(options, numbers_read_back)
{
	cr_expect_eq(options_number("-n", "010", 10, 10), 10);
	cr_expect_eq(options_number("-n", "18446744073709551615", 0, UINT64_MAX), UINT64_MAX);
}

Test(options, durations_in_every_unit_are_exact)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = { { "us", 1000 },	{ "ms", NS_PER_MS },	{ "s", NS_PER_S },
		      { "", NS_PER_S }, { "m", 60 * NS_PER_S }, { "h", 3600 * NS_PER_S } };

	srand48(1);
	for (size_t round = 0; round < 6000; round++) {
		uint64_t thousandths = lrand48() % 100000;
		size_t unit = round % LENGTH(units);
		char text[64];

		snprintf(text, sizeof text, "%" PRIu64 ".%03" PRIu64 "%s", thousandths / 1000,
			 thousandths % 1000, units[unit].name);
		cr_assert_eq(options_duration_ns("-d", text, 0),
			     thousandths * (units[unit].ns / 1000), "%s", text);
	}
	cr_expect_eq(options_duration_ns("-d", "7ns", 7), 7);
}

Test(options, a_choice_is_its_index)
{
	cr_expect_eq(options_choice("--format", "json", forms), 1);
}

Test(options, help_exits_well, .exit_code = 0, .init = cr_redirect_stdout)
{
	parsed("--help");
	cr_assert_fail("--help returned");
}

#define REFUSED(name, call)                                                                \
	Test(options, refuses_##name, .exit_code = EXIT_USAGE, .init = cr_redirect_stderr) \
	{                                                                                  \
		call;                                                                      \
	}

// clang-format off
REFUSED(an_unknown_option, parsed("--loud"))
REFUSED(an_unknown_letter, parsed("-qx"))
REFUSED(a_missing_value, parsed("-n"))
REFUSED(a_value_for_a_switch, parsed("--quiet=yes"))
REFUSED(an_empty_number, options_number("-n", "", 0, 9))
REFUSED(a_negative_number, options_number("-n", "-1", 0, UINT64_MAX))
REFUSED(a_number_with_a_tail, options_number("-n", "5k", 0, 9))
REFUSED(a_number_below_its_range, options_number("-n", "0", 1, 9))
REFUSED(a_number_above_its_range, options_number("-n", "10", 1, 9))
REFUSED(a_number_past_64_bits, options_number("-n", "18446744073709551616", 0, UINT64_MAX))
REFUSED(a_unit_alone, options_duration_ns("-d", "ms", 0))
REFUSED(an_unknown_unit, options_duration_ns("-d", "5 parsecs", 0))
REFUSED(a_negative_duration, options_duration_ns("-d", "-1s", 0))
REFUSED(a_duration_that_is_no_number, options_duration_ns("-d", "nans", 0))
REFUSED(an_endless_duration, options_duration_ns("-d", "1e30h", 0))
REFUSED(too_short_a_duration, options_duration_ns("-i", "1us", NS_PER_MS))
REFUSED(part_of_a_choice, options_choice("--format", "js", forms))
// clang-format on
