#include "query/c_class.h"

#include "query/c_base_type.h"

static bool is_access(const struct c_token *word)
{
	return c_token_is(word, "public") || c_token_is(word, "protected") ||
	       c_token_is(word, "private");
}

static const struct c_token *past(const struct c_token *at)
{
	return c_token_opens_group(at) ? c_after_group(at) : at + 1;
}

static void note_padding(struct c_body *body, enum tail_padding padding)
{
	body->tail_padding = MAX(body->tail_padding, padding);
}

int c_parse_bases(struct c_cursor *cursor, struct c_scope *scope, struct c_body *body)
{
	body->is_cxx = true;
	note_padding(body, PADDING_REUSED);
	do {
		struct c_member base = { 0 };

		cursor->at += is_access(cursor->at);
		if (c_token_is(cursor->at, "virtual"))
			return c_error(
				cursor,
				"a virtual base class is not understood; use the program's debug data");
		base.start = cursor->at;
		if (c_parse_specifiers(cursor, scope, &base.declaration))
			return -EUSAGE;
		vec_push(&body->bases, base);
	} while (c_accept(cursor, ","));
	return 0;
}

bool c_accept_access(struct c_cursor *cursor, struct c_body *body)
{
	if (!is_access(cursor->at) || !c_token_is(cursor->at + 1, ":"))
		return false;
	body->is_private = !c_token_is(cursor->at, "public");
	cursor->at += 2;
	return body->is_cxx = true;
}

static bool is_own_name(const struct c_token *word, const struct c_body *body)
{
	return body->tag && word->length == body->tag->length &&
	       !memcmp(word->text, body->tag->text, word->length);
}

static bool starts_constructor(const struct c_token *at, const struct c_body *body)
{
	return is_own_name(at, body) && c_token_is(at + 1, "(") && !c_token_is(at + 2, "*");
}

// C lets a member be called `operator` or `template`.
bool c_is_keyword(const struct c_token *word, const char *text)
{
	const struct c_token *next = word + 1;

	return c_token_is(word, text) && !c_token_is(next, ";") && !c_token_is(next, ":") &&
	       (!c_token_is(next, ",") || c_token_is(next + 1, "(")) &&
	       (!c_token_is(next, "[") || (c_token_is(next + 1, "]") && c_token_is(next + 2, "(")));
}

bool c_takes_no_room(const struct c_token *at, const struct c_body *body)
{
	static const char *const words[] = { "static",	      "friend",		"template",
					     "static_assert", "_Static_assert", "explicit",
					     "inline",	      "constexpr",	"virtual",
					     "operator" };

	for (; at->kind == C_WORD || c_after_attribute(at); at = c_after_attribute(at) ?: at + 1) {
		for (size_t i = 0; i < LENGTH(words); i++)
			if (c_is_keyword(at, words[i]))
				return true;
		if (starts_constructor(at, body))
			return true;
	}
	return c_token_is(at, "~");
}

// Only the operator that assigns from the class itself counts. Compilers differ on one that moves.
static enum tail_padding padding_after_assignment(const struct c_token *open,
						  const struct c_body *body)
{
	for (const struct c_token *at = open + 1, *end = past(open); at < end; at++)
		if (is_own_name(at, body) && !c_token_is(at + 1, "*") && !c_token_is(at + 1, "::"))
			return c_token_is(at + 1, "&&") ? PADDING_IN_DOUBT : PADDING_REUSED;
	return PADDING_KEPT;
}

// A constructor, a destructor or an assignment makes a class more than plain data. Compilers
// differ on one that is defaulted or deleted.
static void note_function(const struct c_token *at, const struct c_token *end, struct c_body *body)
{
	enum tail_padding padding = PADDING_KEPT;

	if (c_token_is(at, "friend") || c_token_is(at, "static"))
		return;
	for (; at < end; at = past(at)) {
		body->has_virtual_function |= c_token_is(at, "virtual");
		if (starts_constructor(at, body))
			padding = PADDING_REUSED;
		else if (c_token_is(at, "operator") && c_token_is(at + 1, "="))
			padding = padding_after_assignment(at + 2, body);
		else if (c_token_is(at, "=") &&
			 (c_token_is(at + 1, "default") || c_token_is(at + 1, "delete")))
			padding = MIN(padding, PADDING_IN_DOUBT);
	}
	note_padding(body, body->has_virtual_function ? PADDING_REUSED : padding);
}

void c_skip_member(struct c_cursor *cursor, const struct c_token *start, struct c_body *body)
{
	while (cursor->at < body->close && !c_accept(cursor, ";")) {
		bool is_braces = c_token_is(cursor->at, "{");

		cursor->at = past(cursor->at);
		if (is_braces && !c_token_is(cursor->at, ",") && !c_token_is(cursor->at, "{"))
			break;
	}
	body->is_cxx |= !c_token_is(start, "static_assert") && !c_token_is(start, "_Static_assert");
	note_function(start, cursor->at, body);
}

void c_add_member(struct c_cursor *cursor, const struct c_member *member, struct c_body *body)
{
	const struct c_token *name = member->declaration.name;

	if (body->is_private || (name && (c_token_is(name - 1, "&") || c_token_is(name - 1, "&&"))))
		note_padding(body, PADDING_REUSED);
	vec_push(&body->members, *member);
	if (!name || (!c_token_is(cursor->at, "=") && !c_token_is(cursor->at, "{")))
		return;
	// gcc took a class with initializers for plain data from version 5 to 11.
	note_padding(body, PADDING_IN_DOUBT);
	while (cursor->at < body->close && !c_token_is(cursor->at, ",") &&
	       !c_token_is(cursor->at, ";"))
		cursor->at = past(cursor->at);
}
