#include "query/c_struct.h"

#include "common/hash.h"
#include "query/c_class.h"
#include "query/c_constant.h"

struct c_tag {
	struct composite *composite;
	UT_hash_handle hh;
};

bool c_starts_struct(const struct c_token *token)
{
	return c_token_is(token, "struct") || c_token_is(token, "union") ||
	       c_token_is(token, "class");
}

static struct c_tag *find_entry(const struct c_scope *scope, const struct c_token *tag)
{
	struct c_tag *entry;

	HASH_FIND(hh, scope->tags, tag->text, tag->length, entry);
	return entry;
}

const struct type *c_find_tag(const struct c_scope *scope, const struct c_token *tag)
{
	const struct c_tag *entry = find_entry(scope, tag);

	return entry ? &entry->composite->type : NULL;
}

void c_tags_free(struct c_scope *scope)
{
	HASH_FREE_ALL(scope->tags, free);
}

static const char *keyword_of(const struct c_body *body)
{
	return body->is_union ? "union " : "struct ";
}

// Pointers that were declared before a definition share its node. `is_new` says that the tag is
// not that of an outer namespace or class.
static struct composite *composite_for(struct c_scope *scope, const struct c_body *body,
				       bool is_new)
{
	const struct c_token *tag = body->tag;
	char *name = xasprintf("%s%.*s", keyword_of(body), (int)tag->length, tag->text);
	char *own_name = xasprintf("::%s%s", scope->prefix, type_name_without_keyword(name));
	const struct type *type = c_scope_find_type(
		scope, keyword_of(body), is_new ? own_name : type_name_without_keyword(name));
	struct c_tag *entry = find_entry(scope, tag);

	if (!type && entry && (!is_new || type_is_only_named(&entry->composite->type)))
		type = &entry->composite->type;
	if (!type && !is_new)
		type = name_index_find_type(scope->names, name);
	if (!type || (body->close && !type_is_only_named(type)))
		type = type_named(scope->types, name);
	if (is_new)
		c_scope_declare_type(scope, keyword_of(body), tag, type);
	if (!entry) {
		entry = xcalloc(1, sizeof *entry);
		HASH_ADD_KEYPTR(hh, scope->tags, tag->text, tag->length, entry);
	}
	free(own_name);
	free(name);
	return entry->composite = composite_of(type);
}

static int refuse_unknown(const struct c_cursor *cursor, const struct c_attributes *attributes)
{
	const struct c_token *word = attributes->unknown;

	return word ? c_error(&(struct c_cursor){ word, cursor->file },
			      "the attribute '%.*s' is not understood", C_TOKEN_TEXT(word))
		    : 0;
}

// What follows a member's declarator.
static int finish_member(struct c_cursor *cursor, struct c_scope *scope, struct c_member *member)
{
	struct c_constant width = { 0 };

	c_attributes_since(member->start, cursor, scope, &member->declaration, &member->attributes);
	member->is_bit_field = c_accept(cursor, ":");
	if (member->is_bit_field && c_evaluate_constant(cursor, scope, &width))
		return -EUSAGE;
	if (!member->is_bit_field && !member->declaration.name)
		return c_unexpected(cursor, "the member's name");
	member->width = width.value;
	c_accept_attributes(cursor, scope, &member->attributes);
	return refuse_unknown(cursor, &member->attributes);
}

static int parse_members(struct c_cursor *cursor, struct c_scope *scope, struct c_body *body)
{
	struct c_member shared = { .start = cursor->at };
	const struct type *type;

	if (c_parse_specifiers(cursor, scope, &shared.declaration))
		return -EUSAGE;
	c_attributes_since(shared.start, cursor, scope, &shared.declaration, &shared.attributes);
	type = shared.declaration.type;
	if (shared.declaration.unknown_word && !c_token_is(cursor->at, "*") &&
	    !c_token_is(cursor->at, "&") &&
	    (cursor->at->kind != C_WORD || cursor->at[1].kind == C_WORD))
		return c_error(cursor, "'%.*s' is not defined",
			       C_TOKEN_TEXT(shared.declaration.unknown_word));
	if (c_accept(cursor, ";")) {
		if (type->kind == TYPE_STRUCT && !composite_of(type)->name)
			c_add_member(cursor, &shared, body);
		return 0;
	}
	do {
		struct c_member member = shared;

		member.start = cursor->at;
		if (c_parse_declarator(cursor, scope, &member.declaration))
			return -EUSAGE;
		if (member.declaration.type == &type_function ||
		    (member.declaration.name &&
		     c_is_keyword(member.declaration.name, "operator"))) {
			c_skip_member(cursor, shared.start, body);
			return 0;
		}
		if (finish_member(cursor, scope, &member))
			return -EUSAGE;
		c_add_member(cursor, &member, body);
	} while (c_accept(cursor, ","));
	return cursor->at == body->close || c_accept(cursor, ";")
		       ? 0
		       : c_unexpected(cursor, "';' after this member");
}

// Starts at the opening brace, or at the colon before base classes.
static int parse_body(struct c_cursor cursor, struct c_scope *scope, struct c_body *body)
{
	const struct c_token *tag = body->tag;
	size_t outer;
	int error = 0;

	if (c_accept(&cursor, ":") && c_parse_bases(&cursor, scope, body))
		return -EUSAGE;
	if (!c_accept(&cursor, "{"))
		return c_unexpected(&cursor, "'{'");
	if (refuse_unknown(&cursor, &body->attributes) ||
	    c_scope_enter(&cursor, scope, tag, tag ? tag + 1 : NULL, &outer))
		return -EUSAGE;
	scope->struct_depth++;
	while (!error && cursor.at < body->close) {
		const struct c_token *start = cursor.at;

		if (c_accept(&cursor, "typedef")) {
			error = c_parse_typedef(&cursor, scope);
		} else if (c_token_is(cursor.at, "using")) {
			c_parse_using(&cursor, scope);
			c_skip_member(&cursor, start, body);
		} else if (c_takes_no_room(start, body)) {
			c_note_constant(cursor, scope);
			c_skip_member(&cursor, start, body);
		} else if (!c_accept(&cursor, ";") && !c_accept_access(&cursor, body)) {
			error = parse_members(&cursor, scope, body);
		}
	}
	scope->struct_depth--;
	c_scope_leave(scope, outer);
	return error;
}

// A macro from a header that is not read would pass for a variable's name, as in "} PACKED;".
static bool looks_like_attribute(const struct c_token *word)
{
	char *text = xstrndup(word->text, word->length);
	bool looks_so =
		word->kind == C_WORD && (strcasestr(text, "packed") || strcasestr(text, "aligned"));

	free(text);
	return looks_so;
}

// Each program gets a layout, or the reason why it has none.
static void complete(struct c_cursor start, struct c_scope *scope, struct c_body *body,
		     struct composite *composite)
{
	struct diag_message why;
	int error;

	// An inner struct with the same tag must not take this node for its own.
	composite->completions[0].state = composite->completions[1].state = COMPLETION_RUNNING;
	error = diag_captured(&why, parse_body(start, scope, body));
	for (int is_wide = 0; is_wide < 2; is_wide++) {
		struct completion *completion = &composite->completions[is_wide];

		if (error ||
		    diag_captured(
			    &why,
			    !is_wide && scope->has_used_64_bit_size
				    ? c_error(&start,
					      "a sizeof in this struct has another value in a 32-bit program; write the number")
				    : c_lay_out(start.file, body, is_wide ? 8 : 4,
						&completion->layout)))
			completion->flaw = xstrdup(why.text);
		completion->state = COMPLETION_DONE;
	}
}

// A project's provider file may take a type from a header, and is of use all the same.
static int report_flaw(const struct c_cursor *cursor, struct c_scope *scope, const char *flaw)
{
	if (!flaw || scope->struct_depth)
		return 0;
	if (!cursor->file)
		return diag_error(EUSAGE, "%s", flaw);
	if (!scope->has_flawed_struct)
		diag_note(
			"%.400s, so this struct cannot be read; correct it, or declare what is missing",
			flaw);
	scope->has_flawed_struct = true;
	return 0;
}

static int define(struct c_cursor *cursor, struct c_scope *scope, struct c_body *body,
		  bool is_typedef, const struct type **type)
{
	const struct c_token *tag = body->tag;
	const struct c_cursor start = *cursor;
	struct composite *composite;

	while (cursor->at->kind != C_END && !c_token_is(cursor->at, "{"))
		cursor->at++;
	if (cursor->at->kind == C_END)
		return c_unexpected(cursor, "'{'");
	if (c_skip_group(cursor))
		return -EUSAGE;
	body->close = cursor->at - 1;
	composite = tag ? composite_for(scope, body, true)
			: composite_add(scope->types, NULL, false, NULL, NULL, 0);
	body->packing = body->close->packing;
	c_accept_attributes(cursor, scope, &body->attributes);
	if (!is_typedef && !scope->struct_depth && looks_like_attribute(cursor->at))
		body->attributes.unknown = cursor->at;
	complete(start, scope, body, composite);
	composite->is_union = body->is_union;
	if (tag) {
		free(composite->name);
		composite->name = xasprintf("%s%.*s", scope->prefix, (int)tag->length, tag->text);
		c_scope_publish(scope, keyword_of(body), tag, &composite->type);
	}
	*type = &composite->type;
	return report_flaw(cursor, scope, composite->completions[1].flaw);
}

int c_parse_struct(struct c_cursor *cursor, struct c_scope *scope, bool is_typedef,
		   const struct type **type)
{
	bool is_class = c_token_is(cursor->at, "class");
	struct c_body body = { .is_union = c_token_is(cursor->at++, "union"),
			       .is_cxx = is_class,
			       .is_private = is_class };
	int error = 0;

	scope->has_used_64_bit_size &= scope->struct_depth > 0;
	c_accept_attributes(cursor, scope, &body.attributes);
	if (cursor->at->kind == C_WORD && c_token_is(cursor->at + 1, "::")) {
		*type = c_parse_cxx_name(cursor, scope);
		return 0;
	}
	if (cursor->at->kind == C_WORD)
		body.tag = cursor->at++;
	cursor->at += c_token_is(cursor->at, "final") &&
		      (c_token_is(cursor->at + 1, "{") || c_token_is(cursor->at + 1, ":"));
	if (c_token_is(cursor->at, "{") || c_token_is(cursor->at, ":"))
		error = define(cursor, scope, &body, is_typedef, type);
	else
		*type = body.tag ? &composite_for(scope, &body,
						  *scope->prefix && c_token_is(cursor->at, ";"))
					    ->type
				 : &type_undeclared;
	vec_free(&body.bases);
	vec_free(&body.members);
	return error;
}
