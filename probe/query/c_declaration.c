#include "query/c_declaration.h"

#include "common/hash.h"
#include "query/c_base_type.h"
#include "query/c_enum.h"

#include <ctype.h>

enum { NESTING_MAX = 16 };

struct c_typedef {
	const struct type *type;
	UT_hash_handle hh;
};

struct declaration {
	const struct type *type;
	const struct c_token *name;
	const struct c_token *length;	    // the word in "name[length]"
	const struct c_token *unknown_word; // stands where the type should, but names none
	const struct c_token *enum_tag;
	bool is_typedef;
};

static const struct type *find_type(const struct c_scope *scope, const struct c_token *name)
{
	struct c_typedef *own;

	HASH_FIND(hh, scope->typedefs, name->text, name->length, own);
	// In C++, a tag is a type's name too.
	return own ? own->type : c_standard_type(name) ?: c_find_enum(scope, name);
}

static int parse_type(struct c_cursor *cursor, struct c_scope *scope,
		      struct declaration *declaration)
{
	if (c_accept_type_keywords(cursor, &declaration->type))
		return declaration->type ? 0 : c_error(cursor, "these words make no C type");
	declaration->type = &type_undeclared;
	if (c_accept(cursor, "enum"))
		return c_parse_enum(cursor, scope, declaration->is_typedef, &declaration->type,
				    &declaration->enum_tag);
	if (c_accept(cursor, "struct") || c_accept(cursor, "union") || c_accept(cursor, "class")) {
		cursor->at += cursor->at->kind == C_WORD;
		return c_token_is(cursor->at, "{") ? c_skip_group(cursor) : 0;
	}
	if (cursor->at->kind != C_WORD)
		return c_unexpected(cursor, "a type such as 'int' or 'char *'");
	// std::size_t is size_t, but no other C++ name is the C one.
	if (c_token_is(cursor->at, "std") && c_token_is(cursor->at + 1, "::") &&
	    cursor->at[2].kind == C_WORD && !c_token_is(cursor->at + 2, "string"))
		cursor->at += 2;

	const struct c_token *word = cursor->at++;
	if (!c_token_is(cursor->at, "::")) {
		const struct type *named = find_type(scope, word);

		declaration->type = named ?: &type_undeclared;
		declaration->unknown_word = named ? NULL : word;
	}
	while (c_accept(cursor, "::"))
		cursor->at += cursor->at->kind == C_WORD;
	return 0;
}

// A signature's pointer is text or else a plain address, so that adding to it steps by bytes.
static const struct type *pointer_to(struct c_scope *scope, const struct type *target)
{
	return target->kind == TYPE_CHARACTER ? type_pointer_to(scope->types, target)
					      : &type_void_pointer;
}

static bool can_hold_text(const struct type *element)
{
	return element->kind == TYPE_CHARACTER || (type_is_integer(element) && element->size == 1);
}

// What follows the type: "*name", "name[length]", "(*name)(int)", or nothing.
static int parse_declarator(struct c_cursor *cursor, struct c_scope *scope,
			    struct declaration *declaration, int depth)
{
	for (;;)
		if (c_accept(cursor, "*") || c_accept(cursor, "&"))
			declaration->type = pointer_to(scope, declaration->type);
		else if (!c_accept_qualifier(cursor))
			break;
	if (cursor->at->kind == C_WORD) {
		declaration->name = cursor->at++;
	} else if (depth < NESTING_MAX && c_token_is(cursor->at, "(") &&
		   c_token_is(cursor->at + 1, "*")) {
		cursor->at++;
		if (parse_declarator(cursor, scope, declaration, depth + 1))
			return -EUSAGE;
		if (!c_accept(cursor, ")"))
			return c_unexpected(cursor, "')'");
	}
	// An array or a function is passed as a pointer.
	while (c_token_is(cursor->at, "[") || c_token_is(cursor->at, "(")) {
		bool is_array = c_token_is(cursor->at, "[");

		if (is_array && can_hold_text(declaration->type) && cursor->at[1].kind == C_WORD &&
		    c_token_is(cursor->at + 2, "]"))
			declaration->length = cursor->at + 1;
		declaration->type =
			is_array ? pointer_to(scope, declaration->type) : &type_void_pointer;
		if (c_skip_group(cursor))
			return -EUSAGE;
	}
	while (c_accept_qualifier(cursor))
		;
	return 0;
}

static void define_typedef(struct c_scope *scope, const struct c_token *name,
			   const struct type *type)
{
	struct c_typedef *entry;

	HASH_FIND(hh, scope->typedefs, name->text, name->length, entry);
	if (!entry) {
		entry = xcalloc(1, sizeof *entry);
		HASH_ADD_KEYPTR(hh, scope->typedefs, name->text, name->length, entry);
	}
	entry->type = type;
	if (type->enumeration) {
		char *text = xstrndup(name->text, name->length);

		enum_index_add_type(scope->enums, text, type);
		free(text);
	}
}

int c_parse_typedef(struct c_cursor *cursor, struct c_scope *scope)
{
	struct declaration base = { .is_typedef = true };

	if (parse_type(cursor, scope, &base))
		return -EUSAGE;
	do {
		struct declaration declaration = base;

		if (parse_declarator(cursor, scope, &declaration, 0))
			return -EUSAGE;
		if (declaration.name)
			define_typedef(scope, declaration.name, declaration.type);
	} while (c_accept(cursor, ","));
	return c_accept(cursor, ";") ? 0 : c_unexpected(cursor, "';' after this typedef");
}

void c_scope_free(struct c_scope *scope)
{
	HASH_FREE_ALL(scope->typedefs, free);
}

static int find_parameter(const struct signature *signature, const char *name, size_t length)
{
	for (size_t i = 0; i < signature->count; i++) {
		const char *other = signature->parameters[i].name;

		if (other && !strncmp(other, name, length) && !other[length])
			return i;
	}
	return -ENOENT;
}

// On the command line, 'probe(id, text)' names the arguments and leaves their types to the note.
static const struct c_token *name_of(const struct c_cursor *cursor,
				     const struct declaration *declaration)
{
	const struct c_token *word = declaration->unknown_word;

	if (declaration->name || cursor->file || !word ||
	    declaration->type->kind != TYPE_UNDECLARED)
		return declaration->name;

	bool looks_like_type =
		isupper((unsigned char)*word->text) ||
		(word->length > 2 && !memcmp(word->text + word->length - 2, "_t", 2));
	return looks_like_type ? NULL : word;
}

// `name` is the parameter's, which may be the unknown word.
static char *undefined_type_of(const struct declaration *declaration, const struct c_token *name)
{
	const struct c_token *word = declaration->unknown_word;

	if (declaration->type != &type_undeclared)
		return NULL;
	if (declaration->enum_tag)
		return c_enum_name(declaration->enum_tag);
	return word && word != name ? xstrndup(word->text, word->length) : NULL;
}

static int add_parameter(struct c_cursor *cursor, struct signature *signature,
			 const struct declaration *declaration)
{
	const struct c_token *name = name_of(cursor, declaration);
	bool is_taken = name && find_parameter(signature, name->text, name->length) >= 0;

	if (declaration->type->kind == TYPE_VOID)
		return c_error(cursor, "an argument cannot be void; a pointer is 'void *'");
	if (signature->count == USDT_OPERANDS_MAX)
		return c_error(cursor, "a probe has at most %d arguments", USDT_OPERANDS_MAX);
	// dtrace takes no notice of names, so provider files do repeat them.
	if (is_taken && !cursor->file)
		return c_error(cursor, "two arguments are named '%.*s'", C_TOKEN_TEXT(name));
	signature->parameters[signature->count++] = (struct parameter){
		.name = name && !is_taken ? xstrndup(name->text, name->length) : NULL,
		.type = declaration->type,
		.undefined_type = undefined_type_of(declaration, name),
	};
	return 0;
}

static void name_the_unnamed(struct signature *signature)
{
	for (size_t i = 0; i < signature->count; i++) {
		if (signature->parameters[i].name)
			continue;

		char *name = xasprintf("arg%zu", i);
		while (find_parameter(signature, name, strlen(name)) >= 0) {
			char *longer = xasprintf("%s_", name);

			free(name);
			name = longer;
		}
		signature->parameters[i].name = name;
	}
}

// Makes counted text of "char name[length]", once all the parameters are known.
static int link_length(struct c_cursor *cursor, struct c_scope *scope, struct signature *signature,
		       struct parameter *string, const struct c_token *word)
{
	int index = find_parameter(signature, word->text, word->length);
	struct type counted = { .kind = TYPE_COUNTED_TEXT,
				.target = &type_char,
				.length_index = index };

	// In a file it may be a constant from a header: an array of a fixed size.
	if (index < 0 && cursor->file)
		return 0;
	if (index < 0)
		return c_error(cursor,
			       "the length of '%s' is '%.*s', but no argument has that name",
			       string->name, C_TOKEN_TEXT(word));

	const struct type *length = signature->parameters[index].type;
	if (!type_is_integer(length) && length->kind != TYPE_UNDECLARED)
		return c_error(cursor, "the length of '%s' is '%.*s', which is not an integer",
			       string->name, C_TOKEN_TEXT(word));
	if (type_is_c_string(string->type))
		counted.target = string->type->target;
	string->type = type_add(scope->types, counted);
	return 0;
}

int c_parse_parameters(struct c_cursor *cursor, struct c_scope *scope, struct signature *signature)
{
	const struct c_token *lengths[USDT_OPERANDS_MAX] = { 0 };
	const struct c_token *after_void = cursor->at + c_token_is(cursor->at, "void");

	if (after_void->kind == C_END || c_token_is(after_void, ")")) {
		cursor->at = after_void;
		return 0;
	}
	do {
		struct declaration declaration = { 0 };

		if (parse_type(cursor, scope, &declaration) ||
		    parse_declarator(cursor, scope, &declaration, 0) ||
		    add_parameter(cursor, signature, &declaration))
			return -EUSAGE;
		lengths[signature->count - 1] = declaration.length;
	} while (c_accept(cursor, ","));
	name_the_unnamed(signature);
	for (size_t i = 0; i < signature->count; i++)
		if (lengths[i] &&
		    link_length(cursor, scope, signature, &signature->parameters[i], lengths[i]))
			return -EUSAGE;
	return 0;
}
