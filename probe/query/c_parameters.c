// The parameter list of a probe.
#include "query/c_enum.h"

#include <ctype.h>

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
				     const struct c_declaration *declaration)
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
static char *undefined_type_of(const struct c_declaration *declaration, const struct c_token *name)
{
	const struct c_token *word = declaration->unknown_word;

	if (declaration->type != &type_undeclared)
		return NULL;
	if (declaration->enum_tag)
		return c_enum_name(declaration->enum_tag);
	return word && word != name ? xstrndup(word->text, word->length) : NULL;
}

// No operand holds a struct or a long double.
static bool is_wide(const struct type *type)
{
	return type->kind == TYPE_STRUCT || (type->kind == TYPE_OPAQUE && type != &type_function);
}

// An array or a function is passed as a pointer.
static const struct type *type_as_passed(struct c_scope *scope, const struct type *type)
{
	if (type == &type_function)
		return &type_void_pointer;
	if (type->kind == TYPE_ARRAY)
		return c_pointer_to(scope, type->target);
	return is_wide(type) ? &type_undeclared : type;
}

static int add_parameter(struct c_cursor *cursor, struct c_scope *scope,
			 struct signature *signature, const struct c_declaration *declaration)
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
		.type = type_as_passed(scope, declaration->type),
		.wide_type = is_wide(declaration->type) ? declaration->type : NULL,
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
		struct c_declaration declaration = { 0 };

		if (c_parse_specifiers(cursor, scope, &declaration) ||
		    c_parse_declarator(cursor, scope, &declaration) ||
		    add_parameter(cursor, scope, signature, &declaration))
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
