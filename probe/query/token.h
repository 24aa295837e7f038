// The tokens of an expression. Unlike those of a C file, they allow no comments, and a mistake has
// an exact position.
#pragma once

#include "query/type.h"

enum token_kind { TOKEN_END, TOKEN_NUMBER, TOKEN_STRING, TOKEN_NAME, TOKEN_SYMBOL, TOKEN_MISTAKE };

struct token {
	enum token_kind kind;
	const char *start;
	size_t length;
	uint64_t number;
	const struct type *type; // of the number
	const char *mistake;
};

// The first token at or after `at`.
struct token token_read(const char *at);
bool token_is(const struct token *token, const char *text);
// The bytes of a TOKEN_STRING, with a NUL after them, to free.
char *token_string(const struct token *token, size_t *length);
