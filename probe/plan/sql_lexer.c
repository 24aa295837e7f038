#include "plan/sql_lexer.h"

#include "common/memory.h"
#include "plan/sql_keywords.h"

#include <stdbool.h>
#include <string.h>

enum lexeme {
	BETWEEN_TOKENS,
	HELD_BYTE,

	KEYWORD_START, // a word that may still become a keyword
	NAME,
	UNICODE_PREFIX, // U&
	QUOTED_NAME,
	QUOTED_NAME_END, // unless the quote is doubled

	LEADING_ZERO,
	DECIMAL,
	EXPONENT_START,
	NON_DECIMAL, // 0x1f, 0o17 or 0b11
	PARAMETER,

	STRING,
	ESCAPE_STRING,
	ESCAPED_BYTE,
	DOLLAR,
	OPENING_TAG,
	DOLLAR_STRING,
	CLOSING_TAG,

	LINE_COMMENT,
	BLOCK_COMMENT,
	BLOCK_COMMENT_STAR,
	BLOCK_COMMENT_SLASH,
};

struct lexer {
	struct sql_state state;
	struct shape_edit *edit;
};

// An operator may end in + or - only if it has one of these.
#define UNUSUAL_OPERATORS "~!@#%^&|?"
#define OPERATORS "+-*/<>=" UNUSUAL_OPERATORS

static bool is_one_of(int byte, const char *set)
{
	return byte > 0 && strchr(set, byte);
}

static bool is_letter(int byte)
{
	return byte >= 'A' && byte <= 'Z';
}

static bool is_digit(int byte)
{
	return byte >= '0' && byte <= '9';
}

static bool is_tag_byte(int byte)
{
	return is_letter(byte) || is_digit(byte) || byte == '_';
}

int sql_lexer_example_for(int byte)
{
	// The first byte of each stands for the others.
	static const char *const groups[] = { "123456789", " \t\f\v", "\n\r", "<>", "~@#%^|" };

	for (size_t i = 0; i < LENGTH(groups); i++)
		if (is_one_of(byte, groups[i]))
			return groups[i][0];
	if (byte >= 'a' && byte <= 'z')
		return byte - 'a' + 'A';
	if (byte >= 0x80) // in any encoding, these are part of a name
		return '_';
	return !byte || is_tag_byte(byte) || is_one_of(byte, OPERATORS "'\"`$\\()[],;.:") ? byte
											  : '{';
}

static void put(struct lexer *lexer, const char *text)
{
	struct shape_edit *edit = lexer->edit;

	while (*text)
		((char *)edit->text)[edit->text_length++] = *text++;
	edit->growth = edit->text_length;
}

// Nothing can be put after this.
static void put_this_byte(struct lexer *lexer)
{
	lexer->edit->growth++;
}

static void take_back(struct lexer *lexer, size_t count)
{
	struct shape_edit *edit = lexer->edit;

	for (; count && edit->text_length; count--)
		((char *)edit->text)[--edit->text_length] = 0;
	edit->growth = edit->text_length;
	edit->taken_back += count;
}

static void enter(struct lexer *lexer, enum lexeme lexeme, enum sql_context context)
{
	lexer->state = (struct sql_state){ .lexeme = lexeme, .context = context };
}

static bool is_in_operator(const struct lexer *lexer)
{
	return lexer->state.context == IN_OPERATOR || lexer->state.context == IN_UNUSUAL_OPERATOR;
}

static bool expects_operand(const struct lexer *lexer)
{
	return lexer->state.context < AFTER_NAME;
}

// Puts what separates a new token from the last.
static void put_space(struct lexer *lexer)
{
	if (lexer->state.context == AFTER_SEMICOLON)
		put(lexer, "; ");
	else if (lexer->state.context > AFTER_TWO_SIGNS)
		put(lexer, " ");
}

// Spaces and comments end an operator, and change nothing else.
static void skip(struct lexer *lexer, enum lexeme lexeme)
{
	enter(lexer, lexeme, is_in_operator(lexer) ? AFTER_OPERATOR : lexer->state.context);
}

// A sign is part of its literal.
static void start_literal(struct lexer *lexer, enum lexeme lexeme)
{
	if (lexer->state.context == AFTER_SIGN)
		take_back(lexer, strlen("-"));
	else if (lexer->state.context == AFTER_TWO_SIGNS)
		take_back(lexer, strlen("- -"));
	put_space(lexer);
	put(lexer, "?");
	enter(lexer, lexeme, AFTER_VALUE);
}

// Starts an operator or goes on with it. The caller then puts the byte.
static void extend_operator(struct lexer *lexer, int byte)
{
	bool is_unusual =
		lexer->state.context == IN_UNUSUAL_OPERATOR || is_one_of(byte, UNUSUAL_OPERATORS);

	if (!is_in_operator(lexer))
		put_space(lexer);
	enter(lexer, BETWEEN_TOKENS, is_unusual ? IN_UNUSUAL_OPERATOR : IN_OPERATOR);
}

static void put_operator(struct lexer *lexer, const char *text)
{
	extend_operator(lexer, *text);
	put(lexer, text);
}

// For a + or a - that is a token by itself.
static void put_sign_or_operator(struct lexer *lexer, const char *text)
{
	bool is_second =
		lexer->state.context == AFTER_SIGN || lexer->state.context == AFTER_TWO_SIGNS;

	put(lexer, is_second ? " " : ""); // -- would read as a comment
	put_space(lexer);
	put(lexer, text);
	enter(lexer, BETWEEN_TOKENS,
	      is_second		       ? AFTER_TWO_SIGNS
	      : expects_operand(lexer) ? AFTER_SIGN
				       : AFTER_OPERATOR);
}

static void put_word_byte(struct lexer *lexer, int byte)
{
	struct sql_state *state = &lexer->state;
	int keyword = state->lexeme == KEYWORD_START
			      ? sql_keyword_extended(state->keyword, state->length, byte)
			      : -1;

	put_this_byte(lexer);
	lexer->edit->case_bit = is_letter(byte) ? 'a' - 'A' : 0;
	if (keyword < 0) {
		enter(lexer, NAME, AFTER_NAME);
		return;
	}
	state->keyword = keyword;
	state->length++;
	if (state->context != AFTER_IS_OR_NOT ||
	    !sql_keyword_may_be_literal(keyword, state->length))
		state->context = AFTER_NAME;
}

static void start_word(struct lexer *lexer, int byte)
{
	put_space(lexer);
	lexer->state.lexeme = lexer->state.context == AFTER_DOT ? NAME : KEYWORD_START;
	put_word_byte(lexer, byte);
}

static void enter_quoted_name(struct lexer *lexer, int quote)
{
	put_this_byte(lexer);
	enter(lexer, QUOTED_NAME, AFTER_NAME);
	lexer->state.quote = (char)quote;
}

// A string that follows another is part of it, which also covers a doubled quote.
static void start_string(struct lexer *lexer)
{
	if (lexer->state.context == AFTER_STRING)
		enter(lexer, STRING, AFTER_VALUE);
	else if (lexer->state.context == AFTER_ESCAPE_STRING)
		enter(lexer, ESCAPE_STRING, AFTER_VALUE);
	else
		start_literal(lexer, STRING);
}

static void put_punctuation(struct lexer *lexer, enum sql_context context, enum shape_action action)
{
	put_this_byte(lexer);
	lexer->edit->action = action;
	enter(lexer, BETWEEN_TOKENS, context);
}

static void open_bracket(struct lexer *lexer, int byte)
{
	enum sql_context context = lexer->state.context;
	bool is_subscript = byte == '[' && (context == AFTER_ARRAY || !expects_operand(lexer));

	if (context != AFTER_NAME && !is_subscript)
		put_space(lexer);
	put_punctuation(lexer, AT_START,
			context == AFTER_IN || context == AFTER_ARRAY ? SHAPE_OPEN_LIST
			: context == AFTER_VALUES		      ? SHAPE_OPEN_FIRST_ROW
			: context == AFTER_BRACKET_AND_COMMA	      ? SHAPE_OPEN_NEXT_ROW
								      : SHAPE_OPEN_BRACKET);
}

static void start_other_token(struct lexer *lexer, int byte)
{
	if (is_digit(byte)) {
		start_literal(lexer, byte == '0' ? LEADING_ZERO : DECIMAL);
	} else if (is_tag_byte(byte)) {
		start_word(lexer, byte);
	} else if (byte == '?' && expects_operand(lexer) &&
		   lexer->state.context != IN_UNUSUAL_OPERATOR) {
		start_literal(lexer, BETWEEN_TOKENS);
	} else if (is_one_of(byte, "+-/!.")) {
		lexer->state.lexeme = HELD_BYTE;
		lexer->state.held = (char)byte;
	} else if (is_one_of(byte, OPERATORS)) {
		extend_operator(lexer, byte);
		put_this_byte(lexer);
	} else {
		put_space(lexer);
		put_punctuation(lexer, AFTER_OPERATOR, SHAPE_NO_ACTION);
	}
}

static void start_token(struct lexer *lexer, int byte)
{
	enum sql_context context = lexer->state.context;

	switch (byte) {
	case SQL_END:
	case ' ':
	case '\n':
		skip(lexer, BETWEEN_TOKENS);
		break;
	case ';': // it is put only if another statement follows
		enter(lexer, BETWEEN_TOKENS, context == AT_START ? AT_START : AFTER_SEMICOLON);
		break;
	case '\'':
		start_string(lexer);
		break;
	case '"':
	case '`':
		put_space(lexer);
		enter_quoted_name(lexer, byte);
		break;
	case '$':
		start_literal(lexer, DOLLAR);
		lexer->edit->action = SHAPE_START_TAG;
		break;
	case '(':
	case '[':
		open_bracket(lexer, byte);
		break;
	case ')':
	case ']':
		put_punctuation(lexer, AFTER_BRACKET, SHAPE_CLOSE_BRACKET);
		break;
	case ',':
		put_punctuation(lexer,
				context == AFTER_BRACKET ? AFTER_BRACKET_AND_COMMA : AFTER_OPERATOR,
				SHAPE_COMMA);
		break;
	case ':':
		if (expects_operand(lexer))
			put_space(lexer);
		put_punctuation(lexer, AFTER_DOT, SHAPE_NO_ACTION);
		break;
	default:
		start_other_token(lexer, byte);
	}
}

// The continue_ functions return whether the byte is part of the lexeme. If not, they have ended
// that, and the byte starts the next token.

static bool continue_held_byte(struct lexer *lexer, int byte)
{
	const char held[] = { lexer->state.held, 0 };

	if (*held == '-' && byte == '-') {
		skip(lexer, LINE_COMMENT);
		return true;
	}
	if (*held == '/' && byte == '*') {
		skip(lexer, BLOCK_COMMENT);
		lexer->edit->action = SHAPE_OPEN_COMMENT;
		return true;
	}
	if (*held == '!' && byte == '=' && !is_in_operator(lexer)) {
		put_operator(lexer, "<>");
		return true;
	}
	if (*held == '.' && is_digit(byte)) {
		start_literal(lexer, DECIMAL);
		return true;
	}
	if (*held == '.') {
		put(lexer, held);
		enter(lexer, BETWEEN_TOKENS, AFTER_DOT);
	} else if (is_one_of(*held, "+-") && lexer->state.context != IN_UNUSUAL_OPERATOR &&
		   (!is_one_of(byte, OPERATORS) || is_one_of(byte, "+-/?"))) {
		put_sign_or_operator(lexer, held);
	} else {
		put_operator(lexer, held);
	}
	return false;
}

// The word has been put in lower case.
static void end_keyword(struct lexer *lexer, const struct sql_keyword *keyword)
{
	// IS NULL and IS TRUE are tests, not comparisons with a literal.
	bool is_literal = keyword->is_literal && lexer->state.context != AFTER_IS_OR_NOT;

	take_back(lexer, lexer->state.length);
	put(lexer, is_literal ? "?" : keyword->text);
	enter(lexer, BETWEEN_TOKENS, keyword->context);
}

static void replace_string_prefix(struct lexer *lexer, enum lexeme lexeme)
{
	take_back(lexer, 1);
	put(lexer, "?");
	enter(lexer, lexeme, AFTER_VALUE);
}

static bool continue_word(struct lexer *lexer, int byte)
{
	const struct sql_keyword *keyword = &sql_keywords[lexer->state.keyword];
	int only_letter = lexer->state.length == 1 ? keyword->text[0] : 0;

	if (is_tag_byte(byte) || byte == '$') {
		put_word_byte(lexer, byte);
	} else if (byte == '\'' && is_one_of(only_letter, "BENX")) {
		replace_string_prefix(lexer, only_letter == 'E' ? ESCAPE_STRING : STRING);
	} else if (byte == '&' && only_letter == 'U') {
		enter(lexer, UNICODE_PREFIX, AFTER_NAME);
	} else {
		if (keyword->text[lexer->state.length])
			enter(lexer, BETWEEN_TOKENS, AFTER_NAME);
		else
			end_keyword(lexer, keyword);
		return false;
	}
	return true;
}

static bool continue_unicode_prefix(struct lexer *lexer, int byte)
{
	if (byte == '\'') {
		replace_string_prefix(lexer, STRING);
	} else if (byte == '"') {
		put(lexer, "&");
		enter_quoted_name(lexer, byte);
	} else {
		put_operator(lexer, "&");
		return false;
	}
	return true;
}

static bool continue_quoted_name(struct lexer *lexer, int byte)
{
	struct sql_state *state = &lexer->state;
	bool is_inside = state->lexeme == QUOTED_NAME;

	if (byte == SQL_END || (!is_inside && byte != state->quote)) {
		enter(lexer, BETWEEN_TOKENS, AFTER_NAME);
		return false;
	}
	put_this_byte(lexer);
	if (byte == state->quote)
		state->lexeme = is_inside ? QUOTED_NAME_END : QUOTED_NAME;
	return true;
}

static enum lexeme next_in_number(enum lexeme lexeme, int byte)
{
	if (lexeme == PARAMETER)
		return is_digit(byte) ? PARAMETER : BETWEEN_TOKENS;
	if (lexeme == NON_DECIMAL)
		return is_tag_byte(byte) ? NON_DECIMAL : BETWEEN_TOKENS;
	if (lexeme == LEADING_ZERO && is_one_of(byte, "BOX"))
		return NON_DECIMAL;
	if (is_digit(byte) || is_one_of(byte, lexeme == EXPONENT_START ? "+-" : "._"))
		return DECIMAL;
	return byte == 'E' ? EXPONENT_START : BETWEEN_TOKENS;
}

static void continue_string(struct lexer *lexer, int byte)
{
	struct sql_state *state = &lexer->state;

	if (state->lexeme == ESCAPED_BYTE)
		state->lexeme = ESCAPE_STRING;
	else if (state->lexeme == ESCAPE_STRING && byte == '\\')
		state->lexeme = ESCAPED_BYTE;
	else if (byte == '\'')
		enter(lexer, BETWEEN_TOKENS,
		      state->lexeme == STRING ? AFTER_STRING : AFTER_ESCAPE_STRING);
}

static bool continue_dollar(struct lexer *lexer, int byte)
{
	struct sql_state *state = &lexer->state;
	bool is_closing = state->lexeme == CLOSING_TAG;

	if (state->lexeme == DOLLAR_STRING) {
		if (byte == '$') {
			state->lexeme = CLOSING_TAG;
			lexer->edit->action = SHAPE_START_TAG;
		}
	} else if (state->lexeme == DOLLAR && is_digit(byte)) {
		state->lexeme = PARAMETER;
	} else if (is_tag_byte(byte)) {
		state->lexeme = is_closing ? CLOSING_TAG : OPENING_TAG;
		lexer->edit->action = SHAPE_TAG_BYTE;
	} else if (byte == '$') {
		state->lexeme = is_closing ? BETWEEN_TOKENS : DOLLAR_STRING;
		lexer->edit->action = is_closing ? SHAPE_END_CLOSING_TAG : SHAPE_END_OPENING_TAG;
	} else { // $name is a parameter in other dialects
		state->lexeme = is_closing ? DOLLAR_STRING : BETWEEN_TOKENS;
		return is_closing;
	}
	return true;
}

static void continue_block_comment(struct lexer *lexer, int byte)
{
	struct sql_state *state = &lexer->state;

	if (state->lexeme == BLOCK_COMMENT_STAR && byte == '/') {
		state->lexeme = BETWEEN_TOKENS;
		lexer->edit->action = SHAPE_CLOSE_COMMENT;
	} else if (state->lexeme == BLOCK_COMMENT_SLASH && byte == '*') {
		state->lexeme = BLOCK_COMMENT;
		lexer->edit->action = SHAPE_OPEN_COMMENT;
	} else {
		state->lexeme = byte == '*'   ? BLOCK_COMMENT_STAR
				: byte == '/' ? BLOCK_COMMENT_SLASH
					      : BLOCK_COMMENT;
	}
}

static bool continue_lexeme(struct lexer *lexer, int byte)
{
	switch (lexer->state.lexeme) {
	case HELD_BYTE:
		return continue_held_byte(lexer, byte);
	case KEYWORD_START:
	case NAME:
		return continue_word(lexer, byte);
	case UNICODE_PREFIX:
		return continue_unicode_prefix(lexer, byte);
	case QUOTED_NAME ... QUOTED_NAME_END:
		return continue_quoted_name(lexer, byte);
	case LEADING_ZERO ... PARAMETER:
		lexer->state.lexeme = next_in_number(lexer->state.lexeme, byte);
		return lexer->state.lexeme != BETWEEN_TOKENS;
	case STRING ... ESCAPED_BYTE:
		continue_string(lexer, byte);
		return true;
	case DOLLAR ... CLOSING_TAG:
		return continue_dollar(lexer, byte);
	case LINE_COMMENT:
		lexer->state.lexeme = byte == '\n' ? BETWEEN_TOKENS : LINE_COMMENT;
		return true;
	case BLOCK_COMMENT ... BLOCK_COMMENT_SLASH:
		continue_block_comment(lexer, byte);
		return true;
	default:
		return false;
	}
}

void sql_lexer_take(struct sql_state *state, int byte, struct shape_edit *edit)
{
	struct lexer lexer = { *state, memset(edit, 0, sizeof *edit) };

	if (!byte) // the machine puts one after each piece, so it must change nothing
		edit->action = SHAPE_NUL;
	else if (!continue_lexeme(&lexer, byte))
		start_token(&lexer, byte);
	*state = lexer.state;
}
