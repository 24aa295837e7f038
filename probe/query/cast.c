#include "query/cast.h"

#include "query/c_base_type.h"
#include "query/composite.h"
#include "query/system_names.h"

enum { STARS_MAX = 64 };

static struct token after(const struct token *token)
{
	return token_read(token->start + token->length);
}

static bool is_qualifier(const struct token *token)
{
	return token_is(token, "const") || token_is(token, "volatile");
}

static bool is_tag_keyword(const struct token *token)
{
	return token_is(token, "struct") || token_is(token, "class") || token_is(token, "union") ||
	       token_is(token, "enum");
}

// The end of "<int, 2>", or NULL. Conditions such as "a < b && c > *p" fail later, as a parenthesis
// must follow the stars.
static const char *after_template_arguments(const char *at)
{
	for (int depth = 0; *at && !strchr("\"'", *at); at++)
		if (!(depth += (*at == '<') - (*at == '>')))
			return at + 1;
	return NULL;
}

// Passes a name such as app::List<int>::Node, and returns where it ends; or NULL.
static const char *pass_name(struct token *token)
{
	const char *end = NULL;

	while (token->kind == TOKEN_NAME && (!end || *token->start == ':')) {
		end = token->start + token->length;
		*token = after(token);
		if (token_is(token, "<") && !(end = after_template_arguments(token->start)))
			return NULL;
		*token = token_read(end);
	}
	return end;
}

// Passes words such as "unsigned long", if they name one of C's own types.
static const struct type *pass_base_type(struct token *token)
{
	const char *end = token->start;
	const struct type *type;
	struct token ahead;

	for (ahead = *token; ahead.kind == TOKEN_NAME; ahead = after(&ahead))
		end = ahead.start + ahead.length;
	if (end - token->start == sizeof "errno_t" - 1 && token_is(token, "errno_t"))
		type = system_errno_names()->stored;
	else if (token->length > 5 && !strncmp(token->start, "std::", 5) &&
		 !token_is(token, "std::string"))
		type = c_base_type(token->start + 5, end - token->start - 5);
	else
		type = c_base_type(token->start, end - token->start);
	if (type)
		*token = ahead;
	return type;
}

static bool starts_only_an_operand(const struct token *token)
{
	return token->kind == TOKEN_NAME || token->kind == TOKEN_NUMBER || token_is(token, "(") ||
	       token_is(token, "!");
}

const struct type *cast_read(struct token *token, type_pool *types)
{
	struct token at = after(token), keyword = { 0 }, next;
	const char *name, *name_end = NULL;
	const struct type *type;
	size_t stars = 0;

	if (!token_is(token, "("))
		return NULL;
	while (is_qualifier(&at))
		at = after(&at);
	if (is_tag_keyword(&at)) {
		keyword = at;
		at = after(&at);
	}
	name = at.start;
	type = keyword.length ? NULL : pass_base_type(&at);
	if (!type && !(name_end = pass_name(&at)))
		return NULL;
	for (; stars < STARS_MAX && (token_is(&at, "*") || is_qualifier(&at)); at = after(&at))
		stars += token_is(&at, "*");
	if (!token_is(&at, ")"))
		return NULL;
	next = after(&at);
	// "(a) - b" is a difference, unless a is surely a type.
	if (!stars && !keyword.length && !starts_only_an_operand(&next) &&
	    !(type && (type_is_integer(type) || type->kind == TYPE_FLOAT)))
		return NULL;
	if (!type) {
		bool is_tag = keyword.length && !token_is(&keyword, "class");
		char *text = xasprintf("%.*s%s%.*s", is_tag ? (int)keyword.length : 0,
				       is_tag ? keyword.start : "", is_tag ? " " : "",
				       (int)(name_end - name), name);

		type = type_named(types, text);
		free(text);
	}
	while (stars--)
		type = type_pointer_to(types, type);
	*token = at;
	return type;
}
