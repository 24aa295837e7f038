// The tokens of C declarations, before and after preprocessing.
#pragma once

#include "common/memory.h"

#include <stdint.h>
#include <string.h>

enum c_token_kind {
	C_END,
	C_WORD,
	C_NUMBER,
	C_QUOTED,
	C_PUNCTUATOR,
	C_PRAGMA, // "#pragma usdtprobe"; the rest of its line follows, and then a C_PRAGMA_END
	C_PRAGMA_END,
};

struct c_token {
	const char *text; // points into the source, with no NUL
	unsigned length, line;
	enum c_token_kind kind;
	bool starts_line, follows_space;
	uint8_t packing; // the largest alignment that #pragma pack allows here, or 0
	bool is_final;	 // a macro's name that was met inside that macro, and is never replaced
};

typedef VEC(struct c_token) c_token_list;

// Reads tokens that end with a C_END, and reports mistakes at the line of the current one.
struct c_cursor {
	const struct c_token *at;
	const char *file; // NULL for text from the command line
};

#define C_TOKEN_TEXT(token) (int)MIN((token)->length, 80), (token)->text

int c_tokenize(c_token_list *tokens, const char *file, const char *text, size_t size);

static inline bool c_token_is(const struct c_token *token, const char *text)
{
	return *token->text == *text && !strncmp(token->text, text, token->length) &&
	       !text[token->length];
}

static inline bool c_token_opens_group(const struct c_token *token)
{
	return token->kind == C_PUNCTUATOR && strchr("([{", *token->text);
}

static inline bool c_accept(struct c_cursor *cursor, const char *text)
{
	bool found = c_token_is(cursor->at, text);

	cursor->at += found;
	return found;
}

PRINTF_LIKE(2) void c_describe(const struct c_cursor *cursor, const char *format, ...);
#define c_error(...) (c_describe(__VA_ARGS__), -EUSAGE)
void c_describe_unexpected(const struct c_cursor *cursor, const char *wanted);
#define c_unexpected(...) (c_describe_unexpected(__VA_ARGS__), -EUSAGE)
// The token after the bracket that closes this one, of any kind; or NULL if none does.
const struct c_token *c_after_group(const struct c_token *open);
// Moves there, or reports that the bracket is never closed.
int c_skip_group(struct c_cursor *cursor);

// Obeys #define, #undef and conditions. `pasted` receives the text of tokens that ## makes.
typedef VEC(char *) c_text_list;
int c_preprocess(c_token_list *output, struct c_cursor *input, c_text_list *pasted);
