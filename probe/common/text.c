#include "common/text.h"

#include "common/clock.h"
#include "common/memory.h"

#include <endian.h>
#include <locale.h>
#include <wchar.h>

#define EVERY_BYTE(value) (0x0101010101010101ULL * (value))

static const char hex_digits[] = "0123456789abcdef";

// The length of the well-formed multi-byte sequence at `at`, or 0.
static size_t utf8_sequence(const uint8_t *at, size_t left, uint32_t *code)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;

	if (at[0] < 0xc2 || at[0] > 0xf4 || length > left)
		return 0;
	*code = at[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((at[i] & 0xc0) != 0x80)
			return 0;
		*code = *code << 6 | (at[i] & 0x3f);
	}
	if (*code < least[length] || *code > 0x10ffff || (*code >= 0xd800 && *code < 0xe000))
		return 0;
	return length;
}

// C1 controls, line separators and the marks that reorder a line on screen.
static bool is_wide_control(uint32_t code)
{
	return code < 0xa0 || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static bool is_plain(uint8_t byte)
{
	return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

// Copies bytes that no style escapes, sixteen at a time.
static inline size_t plain_blocks(char *out, const uint8_t *at, size_t left)
{
	typedef int8_t block __attribute__((vector_size(16)));
	size_t done = 0;

	for (; left - done >= sizeof(block); done += sizeof(block)) {
		uint64_t halves[2];
		block bytes, special;

		memcpy(&bytes, at + done, sizeof bytes);
		special = (bytes < ' ') | (bytes == 0x7f) | (bytes == '"') | (bytes == '\\');
		memcpy(halves, &special, sizeof halves);
		if (halves[0] | halves[1])
			break;
		memcpy(out + done, &bytes, sizeof bytes);
	}
	return done;
}

static char *escape_code_for_json(char *out, uint32_t code)
{
	return text_hex_byte(text_hex_byte(text_literal(out, "\\u"), code >> 8), code);
}

static char *escape_byte(char *out, uint8_t byte, enum escape style)
{
	int letter = byte == '\n' ? 'n' : byte == '\t' ? 't' : byte == '\r' ? 'r' : 0;

	if (byte == '"' || byte == '\\') {
		if (style == ESCAPE_LABEL && byte == '\\')
			out = text_literal(out, "\\\\");
		if (style != ESCAPE_BARE)
			*out++ = '\\';
		*out++ = (char)byte;
		return out;
	}
	if (style == ESCAPE_JSON && byte < 0x80 && !letter)
		return escape_code_for_json(out, byte);
	if ((style == ESCAPE_JSON && !letter) || (style == ESCAPE_LABEL && byte != '\n'))
		*out++ = '\\';
	*out++ = '\\';
	*out++ = (char)(letter ? letter : 'x');
	return letter ? out : text_hex_byte(out, byte);
}

char *text_escape(char *out, const void *bytes, size_t length, enum escape style)
{
	const uint8_t *at = bytes, *end = at + length;

	while (at < end) {
		size_t size = plain_blocks(out, at, end - at);
		uint32_t code;

		for (out += size, at += size; at < end && is_plain(*at);)
			*out++ = (char)*at++;
		if (at == end)
			break;
		size = utf8_sequence(at, end - at, &code);
		if (size && !is_wide_control(code)) {
			out = mempcpy(out, at, size);
		} else if (size && style == ESCAPE_JSON) {
			out = escape_code_for_json(out, code);
		} else {
			out = escape_byte(out, *at, style);
			size = 1;
		}
		at += size;
	}
	return out;
}

size_t text_whole_characters(const void *bytes, size_t length)
{
	const uint8_t *at = bytes;

	for (size_t back = 1; back <= 3 && back <= length; back++) {
		uint8_t byte = at[length - back];

		if (byte >= 0xc2 && byte <= 0xf4)
			return back < (byte >= 0xf0   ? 4U
				       : byte >= 0xe0 ? 3U
						      : 2U)
				       ? length - back
				       : length;
		if ((byte & 0xc0) != 0x80)
			break;
	}
	return length;
}

// What we write is UTF-8 whatever the user's locale is, and sudo often leaves none.
static size_t character_columns(uint32_t code)
{
	static locale_t utf8;
	locale_t before;
	int columns;

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
	before = uselocale(utf8);
	columns = wcwidth((wchar_t)code);
	uselocale(before);
	return columns < 0 ? 1 : columns;
}

size_t text_columns(const char *text, size_t length)
{
	const uint8_t *at = (const uint8_t *)text, *end = at + length;
	size_t columns = 0;

	while (at < end) {
		uint32_t code;
		size_t size = *at < 0x80 ? 0 : utf8_sequence(at, end - at, &code);

		columns += size ? character_columns(code) : 1;
		at += size ?: 1;
	}
	return columns;
}

size_t text_columns_escaped(const char *text)
{
	char *escaped = xcalloc(TEXT_ESCAPED_MAX(strlen(text)), 1);
	size_t columns = text_columns(
		escaped, text_escape(escaped, text, strlen(text), ESCAPE_BARE) - escaped);

	free(escaped);
	return columns;
}

bool text_is_utf8(const void *bytes, size_t length)
{
	const uint8_t *at = bytes, *end = at + length;
	uint32_t code;

	for (size_t size; at < end; at += size)
		if (!(size = *at < 0x80 ? 1 : utf8_sequence(at, end - at, &code)))
			return false;
	return true;
}

bool text_starts_printable(const void *bytes, size_t length)
{
	enum { CHECKED = 64 };
	const uint8_t *at = bytes;
	uint32_t code;

	for (size_t i = 0, size; i < length && i < CHECKED; i += size) {
		size = (at[i] >= ' ' && at[i] < 0x7f) || at[i] == '\t' || at[i] == '\n' ||
		       at[i] == '\r';
		if (!size && !(size = utf8_sequence(at + i, length - i, &code)))
			return false;
	}
	return true;
}

// The eight decimal digits of a value below 10^8, one a byte, the first in the lowest.
static inline uint64_t eight_digits(uint32_t value)
{
	uint64_t fours = value / 10000 | (uint64_t)(value % 10000) << 32;
	uint64_t hundreds = (fours * 10486 >> 20) & 0x7f0000007fULL;
	uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
	uint64_t tens = (twos * 103 >> 10) & 0x000f000f000f000fULL;

	return tens | (twos - tens * 10) << 8;
}

static inline char *put_digits(char *out, uint64_t digits, int skipped)
{
	digits = htole64((digits + EVERY_BYTE('0')) >> (8 * skipped));
	memcpy(out, &digits, sizeof digits);
	return out + 8 - skipped;
}

char *text_u64(char *out, uint64_t value)
{
	uint64_t digits = eight_digits(value % 100000000);

	if (value >= 100000000)
		return put_digits(text_u64(out, value / 100000000), digits, 0);
	return put_digits(out, digits, value ? __builtin_ctzll(digits) / 8 : 7);
}

size_t text_digits(uint64_t value)
{
	char text[TEXT_NUMBER_MAX];

	return text_u64(text, value) - text;
}

char *text_i64(char *out, int64_t value)
{
	*out = '-';
	return value < 0 ? text_u64(out + 1, -(uint64_t)value) : text_u64(out, value);
}

char *text_hex(char *out, uint64_t value)
{
	out = text_literal(out, "0x");
	for (int shift = (63 - __builtin_clzll(value | 1)) & ~3; shift >= 0; shift -= 4)
		*out++ = hex_digits[value >> shift & 15];
	return out;
}

char *text_hex_byte(char *out, uint8_t value)
{
	out[0] = hex_digits[value >> 4];
	out[1] = hex_digits[value & 15];
	return out + 2;
}

char *text_fraction(char *out, uint32_t ns)
{
	*out++ = (char)('0' + ns / 100000000);
	return put_digits(out, eight_digits(ns % 100000000), 0);
}

char *text_seconds(char *out, uint64_t ns)
{
	out = text_u64(out, ns / NS_PER_S);
	*out++ = '.';
	return text_fraction(out, ns % NS_PER_S);
}

char *text_duration(char *out, uint64_t ns)
{
	static const char *const units[] = { "us", "ms", "s" };
	uint64_t scale = 1000, hundredths;
	size_t unit = 0;

	if (ns < scale)
		return text_literal(text_u64(out, ns), "ns");
	for (; unit < 2 && ns >= scale * 1000; unit++)
		scale *= 1000;
	hundredths = ns / (scale / 100);
	out = text_u64(out, hundredths / 100);
	*out++ = '.';
	*out++ = (char)('0' + hundredths / 10 % 10);
	*out++ = (char)('0' + hundredths % 10);
	return stpcpy(out, units[unit]);
}
