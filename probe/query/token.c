#include "query/token.h"

#include "query/c_operator.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

static bool is_word_character(char character)
{
	return isalnum((unsigned char)character) || character == '_';
}

static struct token mistake(const char *at, const char *reason)
{
	return (struct token){ .kind = TOKEN_MISTAKE, .start = at, .length = 1, .mistake = reason };
}

// Reads one character of a quoted literal and moves past it; -EINVAL for an unknown escape.
static int read_character(const char **at)
{
	static const char letters[] = "abfnrtv\\'\"?e", meanings[] = "\a\b\f\n\r\t\v\\'\"?\033";
	char digits[4] = "", *end;
	const char *letter;
	bool is_hex;
	long value;

	if (*(*at)++ != '\\')
		return (unsigned char)(*at)[-1];
	if (**at && (letter = strchr(letters, **at))) {
		++*at;
		return meanings[letter - letters];
	}
	is_hex = **at == 'x';
	memcpy(digits, *at + is_hex,
	       MIN(strspn(*at + is_hex, "0123456789abcdefABCDEF"), 3U - is_hex));
	value = strtol(digits, &end, is_hex ? 16 : 8);
	if (end == digits || value > UINT8_MAX)
		return -EINVAL;
	*at += is_hex + (end - digits);
	return (int)value;
}

// 'x' is a number, as in C; longer text in single quotes is a string, for the shell's sake.
static struct token read_quoted(const char *start)
{
	struct token token = { .kind = TOKEN_STRING, .start = start };
	const char *at = start + 1;
	int count = 0, character = 0;

	for (; *at != *start; count++) {
		const char *here = at;

		if (!*at)
			return mistake(start, "this quote is never closed");
		if ((character = read_character(&at)) < 0)
			return mistake(here, "unknown escape; write \\\\ for a backslash");
	}
	token.length = at + 1 - start;
	if (*start == '\'' && count == 1) {
		token.kind = TOKEN_NUMBER;
		token.number = (int64_t)(char)character;
		token.type = &type_s32;
	}
	return token;
}

// The token's number has the bits of the float or the double.
static struct token read_real(const char *start)
{
	struct token token = { .kind = TOKEN_NUMBER, .start = start, .type = &type_double };
	char *end;
	double wide = strtod(start, &end);

	memcpy(&token.number, &wide, sizeof wide);
	if (*end == 'f' || *end == 'F') {
		float narrow = strtof(start, NULL);
		uint32_t bits;

		memcpy(&bits, &narrow, sizeof bits);
		token.number = bits;
		token.type = &type_float;
		end++;
	}
	if (is_word_character(*end) || *end == '.')
		return mistake(start, "this is not a number; write 1.5, 1.5f or 15e-1");
	token.length = end - start;
	return token;
}

static bool starts_real(const char *at)
{
	size_t digits = strspn(at, "0123456789");

	return digits ? at[digits] && strchr(".eE", at[digits])
		      : *at == '.' && isdigit((unsigned char)at[1]);
}

// C's rule: the first of int, unsigned, long and unsigned long that holds it and that its base and
// suffix allow.
static struct token read_number(const char *start)
{
	struct token token = { .kind = TOKEN_NUMBER, .start = start };
	bool is_unsigned, is_long;
	size_t suffix;
	char *end;

	errno = 0;
	token.number = strtoull(start, &end, 0);
	if (errno)
		return mistake(start, "this number does not fit in 64 bits");
	suffix = MIN(strspn(end, "uUlL"), 3);
	if (is_word_character(end[suffix]) || end[suffix] == '.')
		return mistake(start, "this is not a number; write 123, 0x7b or 0173");
	is_unsigned = strcspn(end, "uU") < suffix;
	is_long = strcspn(end, "lL") < suffix ||
		  token.number > (is_unsigned || *start == '0' ? UINT32_MAX : INT32_MAX);
	token.type = type_integer(
		is_long ? 8 : 4, !is_unsigned && token.number <= (is_long ? INT64_MAX : INT32_MAX));
	token.length = end + suffix - start;
	return token;
}

// A name may have namespaces, as in app::count.
static size_t name_length(const char *start)
{
	const char *at = start;

	while (is_word_character(*at) || (!strncmp(at, "::", 2) && is_word_character(at[2])))
		at += *at == ':' ? 2 : 1;
	return at - start;
}

struct token token_read(const char *at)
{
	struct token token = { .kind = TOKEN_NAME, .start = at += strspn(at, " \t\r\n") };

	if (!*at)
		return (struct token){ .kind = TOKEN_END, .start = at };
	if (*at == '"' || *at == '\'')
		return read_quoted(at);
	if (starts_real(at))
		return read_real(at);
	if (isdigit((unsigned char)*at))
		return read_number(at);
	token.length = name_length(at);
	if (token.length)
		return token;
	if (!strchr("+-*/%&|^~!<>=()[],?:.", *at))
		return mistake(at, "this character has no meaning in an expression");
	token.kind = TOKEN_SYMBOL;
	token.length = c_binary_operator(at, 2) || !strncmp(at, "->", 2) ? 2 : 1;
	return token;
}

bool token_is(const struct token *token, const char *text)
{
	return (token->kind == TOKEN_SYMBOL || token->kind == TOKEN_NAME) &&
	       token->length == strlen(text) && memcmp(token->start, text, token->length) == 0;
}

char *token_string(const struct token *token, size_t *length)
{
	char *bytes = xcalloc(token->length, 1);

	*length = 0;
	for (const char *at = token->start + 1; at < token->start + token->length - 1;)
		bytes[(*length)++] = (char)read_character(&at);
	return bytes;
}
