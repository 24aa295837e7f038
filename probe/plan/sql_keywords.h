// The words that shape() puts in upper case, and what they mean for the next token.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// What the last token was. The lexer picks by ranges, so the order matters.
enum sql_context {
	// An operand is expected, with no space before it.
	AT_START,  // of the text, or inside a bracket
	AFTER_DOT, // or after a colon
	AFTER_SIGN,
	AFTER_TWO_SIGNS,

	// An operand is expected.
	AFTER_SEMICOLON,
	AFTER_OPERATOR, // or after a comma, or most keywords
	IN_OPERATOR,
	IN_UNUSUAL_OPERATOR,
	AFTER_IS_OR_NOT,
	AFTER_IN,
	AFTER_ARRAY,
	AFTER_VALUES,
	AFTER_BRACKET_AND_COMMA,

	// An operand may have ended, so a minus subtracts.
	AFTER_NAME,
	AFTER_VALUE,
	AFTER_STRING,
	AFTER_ESCAPE_STRING,
	AFTER_BRACKET,
};

struct sql_keyword {
	const char *text;
	enum sql_context context; // after it
	bool is_literal;
};

extern const struct sql_keyword sql_keywords[];

// A word is given by its length, and by the index of the first keyword that starts with it.
// This returns that index for the word with one more byte, or -1.
int sql_keyword_extended(size_t index, size_t length, int byte);
bool sql_keyword_may_be_literal(size_t index, size_t length);
