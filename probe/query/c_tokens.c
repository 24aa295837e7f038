#include "query/c_tokens.h"

#include "query/c_operator.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

void c_describe(const struct c_cursor *cursor, const char *format, ...)
{
	struct diag_message reason;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason.text, sizeof reason.text, format, arguments);
	va_end(arguments);
	if (cursor->file)
		diag_note("%s:%u: %s", cursor->file, cursor->at->line, reason.text);
	else
		diag_note("%s", reason.text);
}

void c_describe_unexpected(const struct c_cursor *cursor, const char *wanted)
{
	if (cursor->at->kind == C_END)
		c_describe(cursor, "expected %s, but nothing follows", wanted);
	else
		c_describe(cursor, "expected %s, not '%.*s'", wanted, C_TOKEN_TEXT(cursor->at));
}

const struct c_token *c_after_group(const struct c_token *open)
{
	size_t depth = 0;

	for (const struct c_token *at = open; at->kind != C_END; at++) {
		if (c_token_opens_group(at))
			depth++;
		if (at->kind == C_PUNCTUATOR && strchr(")]}", *at->text) && !--depth)
			return at + 1;
	}
	return NULL;
}

int c_skip_group(struct c_cursor *cursor)
{
	const struct c_token *after = c_after_group(cursor->at);

	if (!after)
		return c_error(cursor, "this '%.*s' is never closed", C_TOKEN_TEXT(cursor->at));
	cursor->at = after;
	return 0;
}

#define NO_BREAK_SPACE "\xc2\xa0"

struct lexer {
	const char *at, *end;
	unsigned line;
};

static bool looks_at(const struct lexer *lexer, const char *text)
{
	size_t length = strlen(text);

	return (size_t)(lexer->end - lexer->at) >= length && !memcmp(lexer->at, text, length);
}

// A line ends with LF, CR LF or CR. This is true at the last byte of each.
static bool ends_line(const struct lexer *lexer)
{
	return *lexer->at == '\n' || (*lexer->at == '\r' && !looks_at(lexer, "\r\n"));
}

static void skip_byte(struct lexer *lexer)
{
	lexer->line += ends_line(lexer);
	lexer->at++;
}

static bool skip_continuation(struct lexer *lexer)
{
	struct lexer ahead = *lexer;

	if (*ahead.at++ != '\\')
		return false;
	while (ahead.at < ahead.end && ahead.line == lexer->line &&
	       isspace((unsigned char)*ahead.at))
		skip_byte(&ahead);
	if (ahead.line == lexer->line)
		return false;
	*lexer = ahead;
	return true;
}

// Skips up to the next token, and notes in it what lay between. False for a comment without end.
static bool skip_space(struct lexer *lexer, struct c_token *token)
{
	for (; lexer->at < lexer->end; token->follows_space = true) {
		if (isspace((unsigned char)*lexer->at)) {
			token->starts_line |= ends_line(lexer);
			skip_byte(lexer);
		} else if (looks_at(lexer, NO_BREAK_SPACE)) {
			lexer->at += strlen(NO_BREAK_SPACE);
		} else if (looks_at(lexer, "//")) {
			while (lexer->at < lexer->end && !ends_line(lexer))
				lexer->at++;
		} else if (looks_at(lexer, "/*")) {
			const char *close =
				memmem(lexer->at + 2, lexer->end - lexer->at - 2, "*/", 2);

			if (!close)
				return false;
			while (lexer->at < close + 2)
				skip_byte(lexer);
		} else if (!skip_continuation(lexer)) {
			break;
		}
	}
	return true;
}

static bool is_word_byte(unsigned char byte)
{
	return isalnum(byte) || byte == '_' || byte == '$' || !isascii(byte);
}

static bool is_two_byte_punctuator(const char *at)
{
	return c_binary_operator(at, 2) || !memcmp(at, "##", 2) || !memcmp(at, "::", 2);
}

static enum c_token_kind scan_token(struct lexer *lexer)
{
	char first = *lexer->at++;

	if (is_word_byte(first)) {
		while (lexer->at < lexer->end && is_word_byte(*lexer->at) &&
		       !looks_at(lexer, NO_BREAK_SPACE))
			lexer->at++;
		return isdigit((unsigned char)first) ? C_NUMBER : C_WORD;
	}
	if (first == '"' || first == '\'') {
		// A lone apostrophe, as in the text of an #error, ends with its line.
		while (lexer->at < lexer->end && !ends_line(lexer) && *lexer->at++ != first)
			lexer->at += lexer->at[-1] == '\\' && lexer->at < lexer->end &&
				     !ends_line(lexer);
		return C_QUOTED;
	}
	if (first == '.' && looks_at(lexer, ".."))
		lexer->at += 2;
	else if (lexer->at < lexer->end && is_two_byte_punctuator(lexer->at - 1))
		lexer->at++;
	return C_PUNCTUATOR;
}

int c_tokenize(c_token_list *tokens, const char *file, const char *text, size_t size)
{
	static const char byte_order_mark[] = "\xef\xbb\xbf";
	struct lexer lexer = { text, text + size, 1 };
	struct c_token token = { .starts_line = true, .line = 1 };
	const struct c_cursor here = { &token, file };

	if (memchr(text, '\0', size))
		return c_error(&here,
			       "this is not text in UTF-8; if it is UTF-16, save it as UTF-8");
	if (looks_at(&lexer, byte_order_mark))
		lexer.at += sizeof byte_order_mark - 1;
	for (;; token = (struct c_token){ 0 }) {
		bool comments_end = skip_space(&lexer, &token);

		token.line = lexer.line;
		if (!comments_end)
			return c_error(&here, "this comment is never closed");
		if (lexer.at == lexer.end)
			break;
		token.text = lexer.at;
		token.kind = scan_token(&lexer);
		token.length = lexer.at - token.text;
		vec_push(tokens, token);
	}
	vec_push(tokens, (struct c_token){ .text = "", .line = lexer.line, .starts_line = true });
	return 0;
}
