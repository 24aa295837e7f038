#include "query/c_declaration.h"

#include "common/hash.h"
#include "common/sink.h"
#include "query/c_attribute.h"
#include "query/c_base_type.h"
#include "query/c_constant.h"
#include "query/c_enum.h"
#include "query/c_layout.h"
#include "query/c_struct.h"
#include "query/system_names.h"

struct c_typedef {
	struct c_declaration meaning;
	UT_hash_handle hh;
};

void c_scope_free(struct c_scope *scope)
{
	HASH_FREE_ALL(scope->typedefs, free);
	c_tags_free(scope);
	name_index_free(&scope->qualified);
}

static void find_type(const struct c_scope *scope, const struct c_token *name,
		      struct c_declaration *declaration)
{
	char *text = xstrndup(name->text, name->length);
	const struct type *type = c_scope_find_type(scope, "", text);
	struct c_typedef *own;

	HASH_FIND(hh, scope->typedefs, name->text, name->length, own);
	if (own && (!type || type == own->meaning.type || own->meaning.flaw)) {
		declaration->type = own->meaning.type;
		declaration->alignment = own->meaning.alignment;
		declaration->flaw = own->meaning.flaw;
		declaration->has_64_bit_size = own->meaning.has_64_bit_size;
	} else if ((type = type ?: c_standard_type(name) ?: c_find_tag(scope, name) ?: name_index_find_any_type(scope->names, text))) {
		declaration->type = type;
		// The flags of its build decide the size of these in an i386 program.
		declaration->has_64_bit_size = c_token_is(name, "time_t") ||
					       c_token_is(name, "off_t") ||
					       c_token_is(name, "blkcnt_t");
	} else if (c_token_is(name, "errno_t")) {
		declaration->type = &system_errno_names()->unsized;
	} else {
		declaration->unknown_word = declaration->flaw = name;
	}
	free(text);
}

// Passes "<int, 2>" if that comes next.
static void skip_template_arguments(struct c_cursor *cursor)
{
	const struct c_token *at = cursor->at;

	for (int depth = 0; at->kind != C_END && !c_token_is(at, ";"); at++) {
		depth += c_token_is(at, "<") - c_token_is(at, ">") - 2 * c_token_is(at, ">>");
		if (depth > 0)
			continue;
		if (at > cursor->at)
			cursor->at = at + 1;
		return;
	}
}

static char *parse_qualified_name(struct c_cursor *cursor)
{
	const struct c_token *at = cursor->at;
	struct sink name;
	char *text;

	do {
		cursor->at += cursor->at->kind == C_WORD;
		skip_template_arguments(cursor);
	} while (c_accept(cursor, "::"));
	sink_open_memory(&name);
	for (; at < cursor->at; at++) {
		sink_text(&name,
			  at->kind == C_WORD && name.cursor > name.start && at[-1].kind == C_WORD
				  ? " "
				  : "");
		sink_bytes(&name, at->text, at->length);
	}
	text = xstrdup(sink_string(&name));
	sink_close(&name);
	return text;
}

const struct type *c_parse_cxx_name(struct c_cursor *cursor, struct c_scope *scope)
{
	char *name = parse_qualified_name(cursor);
	const char *from_top = name + strspn(name, ":");
	const struct type *type = c_scope_find_type(scope, "", name)
		?: name_index_find_any_type(scope->names, from_top) ?: type_named(scope->types, from_top);

	free(name);
	return type;
}

int c_parse_specifiers(struct c_cursor *cursor, struct c_scope *scope,
		       struct c_declaration *declaration)
{
	int error = 0;

	if (c_accept_type_keywords(cursor, &declaration->type))
		return declaration->type ? 0 : c_error(cursor, "these words make no C type");
	declaration->type = &type_undeclared;
	if (cursor->at[c_token_is(cursor->at, "::")].kind != C_WORD)
		return c_unexpected(cursor, "a type such as 'int' or 'char *'");
	// std::size_t is size_t, but std::string is not DTrace's string.
	if (c_token_is(cursor->at, "std") && c_token_is(cursor->at + 1, "::") &&
	    c_standard_type(cursor->at + 2) && !c_token_is(cursor->at + 2, "string"))
		cursor->at += 2;
	declaration->definition = cursor->at;
	if (c_starts_struct(cursor->at)) {
		error = c_parse_struct(cursor, scope, declaration->is_typedef, &declaration->type);
	} else if (c_accept(cursor, "enum")) {
		if (c_scope_descend(cursor, scope))
			return -EUSAGE;
		error = c_parse_enum(cursor, scope, declaration->is_typedef, &declaration->type,
				     &declaration->enum_tag);
		scope->depth--;
		declaration->flaw = declaration->type->enumeration ? NULL : declaration->enum_tag;
	} else if (cursor->at->kind != C_WORD || c_token_is(cursor->at + 1, "::") ||
		   c_token_is(cursor->at + 1, "<")) {
		declaration->type = c_parse_cxx_name(cursor, scope);
	} else {
		find_type(scope, cursor->at++, declaration);
	}
	declaration->definition_end = cursor->at;
	while (c_accept_qualifier(cursor))
		;
	return error;
}

int c_parse_plain_type(struct c_cursor *cursor, struct c_scope *scope, const struct type **type)
{
	struct c_declaration declaration = { 0 };
	int error = c_parse_specifiers(cursor, scope, &declaration);

	*type = declaration.type;
	return error;
}

const struct type *c_stored_type(const struct type *type)
{
	return type->kind == TYPE_UNDECLARED && type->enumeration
		       ? type->enumeration->stored ?: &type_undeclared
		       : type;
}

const struct type *c_pointer_to(struct c_scope *scope, const struct type *target)
{
	target = c_stored_type(target);
	return target->kind == TYPE_UNDECLARED || target == &type_void || target == &type_function
		       ? &type_void_pointer
		       : type_pointer_to(scope->types, target);
}

// Another file or the program's debug data may define a type that is unknown here.
static void make_pointer(struct c_scope *scope, struct c_declaration *declaration)
{
	const struct type *target = declaration->type;

	if (target == &type_undeclared && declaration->flaw) {
		char *name = xstrndup(declaration->flaw->text, declaration->flaw->length);

		target = type_named(scope->types, name);
		free(name);
	} else if (declaration->flaw) {
		target = &type_void;
	}
	declaration->type = c_pointer_to(scope, target);
	declaration->flaw = NULL;
	declaration->alignment = declaration->has_64_bit_size = 0;
}

static bool can_hold_text(const struct type *element)
{
	return element->kind == TYPE_CHARACTER || type_is_one_byte(element);
}

// A bound may come from a header that is not read. That matters only once a struct has the array.
static uint32_t parse_bound(struct c_cursor at, struct c_scope *scope,
			    struct c_declaration *declaration)
{
	const struct c_token *first = ++at.at;
	struct c_constant bound = { 0 };
	struct diag_message why;

	if (c_token_is(first, "]"))
		return 0;
	if (diag_captured(&why, c_evaluate_constant(&at, scope, &bound)) ||
	    !c_token_is(at.at, "]") || bound.value > UINT32_MAX) {
		declaration->flaw = at.at->kind == C_WORD ? at.at : first;
		return 0;
	}
	return bound.value;
}

static int dimensions_of(const struct type *type)
{
	return type->kind == TYPE_ARRAY ? 1 + dimensions_of(type->target) : 0;
}

// "[2][3]" or "(int)". The last one is nearest to the type.
static int parse_suffixes(struct c_cursor *cursor, struct c_scope *scope,
			  struct c_declaration *declaration)
{
	const struct c_cursor open = *cursor;
	int error;

	if ((!c_token_is(open.at, "[") && !c_token_is(open.at, "(")) || c_after_attribute(open.at))
		return 0;
	if (c_skip_group(cursor) || c_scope_descend(cursor, scope))
		return -EUSAGE;
	error = parse_suffixes(cursor, scope, declaration);
	if (c_token_is(open.at, "(")) {
		declaration->type = &type_function;
	} else if (dimensions_of(declaration->type) == TYPE_DEPTH_MAX) {
		error = error ?: c_error(cursor, "an array may have %d dimensions", TYPE_DEPTH_MAX);
	} else {
		if (can_hold_text(declaration->type) && open.at[1].kind == C_WORD &&
		    c_token_is(open.at + 2, "]"))
			declaration->length = open.at + 1;
		declaration->type = type_array_of(scope->types, c_stored_type(declaration->type),
						  parse_bound(open, scope, declaration));
	}
	scope->depth--;
	return error;
}

// In "(*name)[8]", what follows the parentheses applies first.
static int parse_enclosed(struct c_cursor *cursor, struct c_scope *scope,
			  struct c_declaration *declaration)
{
	struct c_cursor inner = { cursor->at + 1, cursor->file };
	int error;

	if (c_skip_group(cursor) || parse_suffixes(cursor, scope, declaration) ||
	    c_scope_descend(cursor, scope))
		return -EUSAGE;
	error = c_parse_declarator(&inner, scope, declaration);
	scope->depth--;
	return error || c_token_is(inner.at, ")") ? error : c_unexpected(&inner, "')'");
}

int c_parse_declarator(struct c_cursor *cursor, struct c_scope *scope,
		       struct c_declaration *declaration)
{
	int error;

	for (;;)
		if (c_accept(cursor, "*") || c_accept(cursor, "&") || c_accept(cursor, "&&"))
			make_pointer(scope, declaration);
		else if (!c_accept_qualifier(cursor))
			break;
	if (c_token_is(cursor->at, "(") && c_token_is(cursor->at + 1, "*")) {
		error = parse_enclosed(cursor, scope, declaration);
	} else {
		if (cursor->at->kind == C_WORD)
			declaration->name = cursor->at++;
		error = parse_suffixes(cursor, scope, declaration);
	}
	while (c_accept_qualifier(cursor))
		;
	return error;
}

int c_parse_sizeof(struct c_cursor *cursor, struct c_scope *scope, uint64_t *size)
{
	struct c_declaration declaration = { 0 };
	struct c_extent wide, narrow;
	int error;

	if (!c_accept(cursor, "("))
		return c_unexpected(cursor, "a type in parentheses");
	if (c_scope_descend(cursor, scope))
		return -EUSAGE;
	error = c_parse_specifiers(cursor, scope, &declaration)
			?: c_parse_declarator(cursor, scope, &declaration);
	scope->depth--;
	if (error || c_measure(cursor, &declaration, 8, &wide))
		return -EUSAGE;
	scope->has_used_64_bit_size |=
		!c_can_measure(&declaration, 4, &narrow) || narrow.size != wide.size;
	*size = wide.size;
	return c_accept(cursor, ")") ? 0 : c_unexpected(cursor, "')'");
}

static void define_typedef(struct c_scope *scope, const struct c_declaration *declaration)
{
	const struct c_token *name = declaration->name;
	struct c_typedef *entry;

	HASH_FIND(hh, scope->typedefs, name->text, name->length, entry);
	if (!entry) {
		entry = xcalloc(1, sizeof *entry);
		HASH_ADD_KEYPTR(hh, scope->typedefs, name->text, name->length, entry);
	}
	entry->meaning = *declaration;
	if (declaration->type->kind == TYPE_STRUCT && !composite_of(declaration->type)->name)
		composite_of(declaration->type)->name = xstrndup(name->text, name->length);
	if (!declaration->flaw)
		c_scope_publish(scope, "", name, declaration->type);
}

int c_parse_typedef(struct c_cursor *cursor, struct c_scope *scope)
{
	struct c_declaration base = { .is_typedef = true };
	const struct c_token *start = cursor->at;
	struct c_attributes shared = { 0 };

	if (c_parse_specifiers(cursor, scope, &base))
		return -EUSAGE;
	c_attributes_since(start, cursor, scope, &base, &shared);
	do {
		struct c_declaration declaration = base;
		struct c_attributes attributes = shared;
		bool had_used = scope->has_used_64_bit_size;

		start = cursor->at;
		scope->has_used_64_bit_size = false;
		if (c_parse_declarator(cursor, scope, &declaration))
			return -EUSAGE;
		c_attributes_since(start, cursor, scope, &base, &attributes);
		declaration.alignment = attributes.alignment ?: declaration.alignment;
		declaration.flaw = attributes.unknown ?: declaration.flaw;
		declaration.has_64_bit_size |= scope->has_used_64_bit_size;
		scope->has_used_64_bit_size = had_used;
		if (declaration.name)
			define_typedef(scope, &declaration);
	} while (c_accept(cursor, ","));
	return c_accept(cursor, ";") ? 0 : c_unexpected(cursor, "';' after this typedef");
}

void c_parse_using(struct c_cursor *cursor, struct c_scope *scope)
{
	struct c_declaration declaration = { 0 };
	struct c_cursor ahead = { ++cursor->at, cursor->file };
	struct diag_message why;

	if (ahead.at++->kind != C_WORD || !c_accept(&ahead, "=") ||
	    diag_captured(&why, c_parse_specifiers(&ahead, scope, &declaration)
					?: c_parse_declarator(&ahead, scope, &declaration)) ||
	    !c_token_is(ahead.at, ";"))
		return;
	declaration.name = cursor->at;
	define_typedef(scope, &declaration);
	*cursor = ahead;
}

void c_note_constant(struct c_cursor cursor, struct c_scope *scope)
{
	const struct c_token *name;
	struct c_constant constant;
	const struct type *type;
	struct diag_message why;
	bool is_constant = false;

	for (;;)
		if (c_accept(&cursor, "const") || c_accept(&cursor, "constexpr"))
			is_constant = true;
		else if (!c_accept(&cursor, "static") && !c_accept(&cursor, "inline"))
			break;
	if (!is_constant || c_starts_struct(cursor.at) || c_token_is(cursor.at, "enum") ||
	    diag_captured(&why, c_parse_plain_type(&cursor, scope, &type)) ||
	    cursor.at->kind != C_WORD)
		return;
	name = cursor.at++;
	if (c_accept(&cursor, "=") &&
	    !diag_captured(&why, c_evaluate_constant(&cursor, scope, &constant)) &&
	    c_token_is(cursor.at, ";"))
		c_scope_declare_constant(scope, name, constant.value,
					 type_is_integer(type) ? type : constant.type);
}
