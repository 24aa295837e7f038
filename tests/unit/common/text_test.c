#include "common/memory.h"
#include "common/text.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <wchar.h>

enum { ROUNDS = 20000, SAMPLE_MAX = 80 };

static uint64_t random_number(void)
{
	return ((uint64_t)mrand48() << 32 ^ (uint32_t)mrand48()) >> lrand48() % 64;
}

// Plain runs of any length, whole and broken characters, and stray bytes.
static size_t random_text(uint8_t out[SAMPLE_MAX + 32])
{
	static const char *const pieces[] = { "sixteen plain by",
					      "a",
					      "\"",
					      "\\",
					      "\n",
					      "\x7f",
					      "\xc3\xa9",
					      "\xe6\x97\xa5",
					      "\xf0\x9f\x90\x9d",
					      "\xc2\x9b",
					      "\xe2\x80\xa8",
					      "\xe6\x97",
					      "\xed\xa0\x80" };
	size_t length = 0, wanted = lrand48() % SAMPLE_MAX;

	while (length < wanted) {
		if (lrand48() % 8 == 0)
			out[length++] = lrand48();
		else
			length = stpcpy((char *)out + length, pieces[lrand48() % LENGTH(pieces)]) -
				 (char *)out;
	}
	return length;
}

// Both blocks are of the exact size, so that the sanitizer sees a step beyond either.
static char *escaped(const void *bytes, size_t length, enum escape style)
{
	char *in = xmemdup(bytes, length), *out = xcalloc(TEXT_ESCAPED_MAX(length), 1);

	*text_escape(out, in, length, style) = '\0';
	free(in);
	return out;
}

static void expect_escaped(const char *text, enum escape style, const char *wanted)
{
	char *out = escaped(text, strlen(text), style);

	cr_expect_str_eq(out, wanted);
	free(out);
}

// Undoes ESCAPE_QUOTED, or the Prometheus escapes, in place.
static size_t unescape(char *text)
{
	char *out = text;

	for (const char *in = text; *in; in++) {
		if (*in != '\\') {
			*out++ = *in;
		} else if (*++in == 'x') {
			*out++ = (char)strtol((char[]){ in[1], in[2], 0 }, NULL, 16);
			in += 2;
		} else {
			*out++ = *in == 'n' ? '\n' : *in == 't' ? '\t' : *in == 'r' ? '\r' : *in;
		}
	}
	*out = '\0';
	return out - text;
}

// By the C library's decoder, which shares no code with ours.
static bool is_safe_utf8(const char *text)
{
	mbstate_t state = { 0 };

	for (size_t size; *text; text += size) {
		wchar_t code;

		size = mbrtowc(&code, text, strlen(text), &state);
		if (size > 4 || code < ' ' || (code >= 0x7f && code < 0xa0) || code == 0x2028 ||
		    code > 0x10ffff)
			return false;
	}
	return true;
}

Test(text, escapes_in_each_style)
{
	static const char text[] = "a\"\\\n\t\x1b\xff\xc3\xa9\xc2\x9b";

	expect_escaped(text, ESCAPE_BARE, "a\"\\\\n\\t\\x1b\\xff\xc3\xa9\\xc2\\x9b");
	expect_escaped(text, ESCAPE_QUOTED, "a\\\"\\\\\\n\\t\\x1b\\xff\xc3\xa9\\xc2\\x9b");
	expect_escaped(text, ESCAPE_JSON, "a\\\"\\\\\\n\\t\\u001b\\\\xff\xc3\xa9\\u009b");
	expect_escaped(text, ESCAPE_LABEL,
		       "a\\\"\\\\\\\\\\n\\\\t\\\\x1b\\\\xff\xc3\xa9\\\\xc2\\\\x9b");
}

Test(text, overlong_forms_surrogates_and_codes_past_unicode_are_invalid)
{
	expect_escaped("\xc0\xaf", ESCAPE_BARE, "\\xc0\\xaf");
	expect_escaped("\xe0\x9f\xbf", ESCAPE_BARE, "\\xe0\\x9f\\xbf");
	expect_escaped("\xed\xa0\x80", ESCAPE_BARE, "\\xed\\xa0\\x80");
	expect_escaped("\xf4\x90\x80\x80", ESCAPE_BARE, "\\xf4\\x90\\x80\\x80");
	expect_escaped("\xf4\x8f\xbf\xbf", ESCAPE_BARE, "\xf4\x8f\xbf\xbf");
}

Test(text, every_style_gives_valid_text_without_controls)
{
	cr_assert(setlocale(LC_CTYPE, "C.UTF-8"));
	srand48(1);
	for (int round = 0; round < ROUNDS; round++) {
		uint8_t bytes[SAMPLE_MAX + 32];
		char *out = escaped(bytes, random_text(bytes), round % (ESCAPE_LABEL + 1));

		cr_assert(is_safe_utf8(out), "%s", out);
		free(out);
	}
}

Test(text, quoted_text_reads_back_as_its_bytes)
{
	srand48(2);
	for (int round = 0; round < ROUNDS; round++) {
		uint8_t bytes[SAMPLE_MAX + 32];
		size_t length = random_text(bytes);
		char *out = escaped(bytes, length, ESCAPE_QUOTED);

		cr_assert(unescape(out) == length && memcmp(out, bytes, length) == 0, "round %d",
			  round);
		free(out);
	}
}

Test(text, labels_use_only_the_escapes_that_prometheus_knows_and_read_back)
{
	srand48(3);
	for (int round = 0; round < ROUNDS; round++) {
		uint8_t bytes[SAMPLE_MAX + 32];
		size_t length = random_text(bytes);
		char *out = escaped(bytes, length, ESCAPE_LABEL);

		for (const char *at = out; *at; at++)
			cr_assert(*at == '\\' ? *++at && strchr("\\\"n", *at) : *at != '"', "%s",
				  out);
		unescape(out);
		cr_assert(unescape(out) == length && memcmp(out, bytes, length) == 0, "round %d",
			  round);
		free(out);
	}
}

Test(text, a_cut_falls_back_to_the_last_whole_character)
{
	static const char text[] = "a\xc3\xa9\xe6\x97\xa5\xf0\x9f\x90\x9d";
	static const size_t whole[] = { 0, 1, 1, 3, 3, 3, 6, 6, 6, 6, 10 };

	for (size_t cut = 0; cut < LENGTH(whole); cut++)
		cr_expect_eq(text_whole_characters(text, cut), whole[cut], "cut at %zu", cut);
	cr_expect_eq(text_whole_characters("\x80\x80\x80\x80", 4), 4);
}

static void expect_as_printf(uint64_t value)
{
	char out[4][TEXT_NUMBER_MAX], ours[4 * TEXT_NUMBER_MAX], wanted[sizeof ours];

	*text_u64(out[0], value) = *text_i64(out[1], (int64_t)value) = '\0';
	*text_hex(out[2], value) = *text_seconds(out[3], value) = '\0';
	snprintf(ours, sizeof ours, "%.31s %.31s %.31s %.31s", out[0], out[1], out[2], out[3]);
	snprintf(wanted, sizeof wanted,
		 "%" PRIu64 " %" PRId64 " 0x%" PRIx64 " %" PRIu64 ".%09" PRIu64, value,
		 (int64_t)value, value, value / 1000000000, value % 1000000000);
	cr_assert_str_eq(ours, wanted);
}

Test(text, numbers_agree_with_printf)
{
	uint64_t power = 1;

	for (int digits = 0; digits < 20; digits++, power *= 10) {
		expect_as_printf(power - 1);
		expect_as_printf(power);
		expect_as_printf(-power);
	}
	expect_as_printf(1ULL << 63);
	srand48(5);
	for (int round = 0; round < ROUNDS; round++)
		expect_as_printf(random_number());
}

Test(text, durations_take_the_largest_unit_that_fits)
{
	static const struct {
		uint64_t ns;
		const char *text;
	} cases[] = { { 0, "0ns" },
		      { 999, "999ns" },
		      { 1000, "1.00us" },
		      { 999990, "999.99us" },
		      { 1250000, "1.25ms" },
		      { 3600000000000, "3600.00s" },
		      { UINT64_MAX, "18446744073.70s" } };

	for (size_t i = 0; i < LENGTH(cases); i++) {
		char out[TEXT_NUMBER_MAX];

		*text_duration(out, cases[i].ns) = '\0';
		cr_expect_str_eq(out, cases[i].text);
	}
}
