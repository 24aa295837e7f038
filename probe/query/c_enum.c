#include "query/c_enum.h"

#include "query/c_attribute.h"
#include "query/c_constant.h"
#include "query/composite.h"
#include "query/enumeration.h"

// What is known of an enum so far.
struct body {
	VEC(struct enumerator) enumerators; // owns their names
	struct c_constant next;		    // has no type after a value that is unknown
	struct c_attributes attributes;
	const struct type *underlying; // the type after the colon, or NULL
	bool has_shift;
	uint64_t single_bits;  // the values that have one bit
	uint64_t other_value;  // the last with several bits that is not written with '|'; or 0
	bool has_other_values; // that differ from that one
};

// An enumerator is an int if it fits in one.
static struct c_constant as_enumerator(struct c_constant constant)
{
	bool fits = constant.type->is_signed ? (int64_t)constant.value == (int32_t)constant.value
					     : constant.value <= INT32_MAX;

	return (struct c_constant){ constant.value, fits ? &type_s32 : constant.type };
}

static bool has_token(const struct c_token *start, const struct c_token *end, const char *text)
{
	while (start < end && !c_token_is(start, text))
		start++;
	return start < end;
}

// Keeps what is_flag_set needs to know of a value, which is written with these tokens.
static void observe(struct body *body, struct c_constant constant, const struct c_token *start,
		    const struct c_token *end)
{
	uint64_t bits = constant.type->size == 4 ? (uint32_t)constant.value : constant.value;

	if (!(bits & (bits - 1))) {
		body->single_bits |= bits;
		body->has_shift |= has_token(start, end, "<<");
	} else if (!has_token(start, end, "|")) {
		body->has_other_values |= body->other_value && body->other_value != bits;
		body->other_value = bits;
	}
}

// docs/signatures.md gives the rule. It errs on the side of a plain enum, as that shows a number
// where a flag set could show wrong names.
static bool is_flag_set(const struct body *body)
{
	// With fewer bits, a value that merely counts on from one would pass for their mask.
	bool has_many_bits = __builtin_popcountll(body->single_bits) >= 3;
	bool is_mask_of_all = (body->other_value & body->single_bits) == body->single_bits;

	if (body->attributes.is_flag_enum)
		return true;
	if (body->other_value)
		return has_many_bits && is_mask_of_all && !body->has_other_values;
	return has_many_bits || body->has_shift;
}

static int parse_enumerator(struct c_cursor *cursor, struct c_scope *scope, struct body *body)
{
	const struct c_token *name = cursor->at;
	struct c_constant constant = body->next;

	body->next.type = NULL;
	if (name->kind != C_WORD)
		return c_unexpected(cursor, "an enumerator's name");
	if (name->length > ENUMERATOR_NAME_MAX)
		return c_error(cursor, "this name is longer than %d bytes", ENUMERATOR_NAME_MAX);
	cursor->at++;
	c_accept_attributes(cursor, scope, &(struct c_attributes){ 0 });
	if (c_accept(cursor, "=") && c_evaluate_constant(cursor, scope, &constant))
		return -EUSAGE;
	if (!c_token_is(cursor->at, ",") && !c_token_is(cursor->at, "}"))
		return c_unexpected(cursor, "',' or '}' in this enum");
	if (!constant.type)
		return 0;
	constant = as_enumerator(constant);
	observe(body, constant, name, cursor->at);
	name_index_add_enumerator(scope->names,
				  vec_push(&body->enumerators,
					   (struct enumerator){ xstrndup(name->text, name->length),
								constant.value, constant.type }));
	c_scope_declare_constant(scope, name, constant.value, constant.type);
	body->next = (struct c_constant){ constant.value + 1,
					  type_integer(8, constant.type->is_signed) };
	return 0;
}

// A project's provider file may take a value from a header, which is not read. The file is still of
// use then, so that enumerator is left out, with those that count on from it.
static void parse_or_skip_enumerator(struct c_cursor *cursor, struct c_scope *scope,
				     struct body *body, const struct c_token *close)
{
	const struct c_token *start = cursor->at;
	struct diag_message why;

	if (!diag_captured(&why, parse_enumerator(cursor, scope, body)))
		return;
	if (!scope->has_skipped_enumerator)
		diag_note(
			"%.400s, so some values will show as numbers; correct it, or #define what is missing",
			why.text);
	scope->has_skipped_enumerator = true;
	for (cursor->at = start; cursor->at < close && !c_token_is(cursor->at, ",");)
		cursor->at = c_token_opens_group(cursor->at) ? c_after_group(cursor->at)
							     : cursor->at + 1;
}

static int parse_body(struct c_cursor *cursor, struct c_scope *scope, struct body *body)
{
	struct c_cursor after = *cursor;

	if (c_skip_group(&after))
		return -EUSAGE;
	for (cursor->at++; cursor->at < after.at - 1; c_accept(cursor, ",")) {
		if (cursor->file)
			parse_or_skip_enumerator(cursor, scope, body, after.at - 1);
		else if (parse_enumerator(cursor, scope, body))
			return -EUSAGE;
	}
	*cursor = after;
	c_accept_attributes(cursor, scope, &body->attributes);
	return 0;
}

char *c_enum_name(const struct c_token *tag)
{
	return xasprintf("enum %.*s", (int)tag->length, tag->text);
}

static const struct type *find_enum(const struct c_scope *scope, const struct c_token *tag)
{
	char *name = c_enum_name(tag);
	const struct type *type = c_scope_find_type(scope, "enum ", type_name_without_keyword(name))
					  ?: name_index_find_type(scope->names, name);

	free(name);
	return type;
}

static bool fits_in(const struct enumeration *enumeration, uint8_t size)
{
	int bits = 8 * size - enumeration->has_negative;

	for (size_t i = 0; i < enumeration->count; i++) {
		int64_t value = (int64_t)enumeration->enumerators[i].value;

		if ((enumeration->has_negative && value < 0 ? ~value : value) >> bits)
			return false;
	}
	return true;
}

static const struct type *stored_type(const struct enumeration *enumeration,
				      const struct body *body)
{
	uint8_t size = body->attributes.is_packed ? 1 : 4;

	if (body->underlying)
		return type_is_integer(body->underlying)
			       ? enumeration_type(enumeration, body->underlying->size,
						  body->underlying->is_signed)
			       : NULL;
	while (size < 8 && !fits_in(enumeration, size))
		size *= 2;
	return enumeration_type(enumeration, size, false);
}

// `alias` is the name that a typedef gives it. That and `tag` may be NULL.
static const struct type *define(struct c_scope *scope, const struct body *body,
				 const struct c_token *tag, const struct c_token *alias)
{
	char *tag_name = tag ? c_enum_name(tag) : NULL;
	char *alias_name = alias ? xstrndup(alias->text, alias->length) : NULL;
	struct enumeration *enumeration =
		enumeration_add(scope->types, alias_name ?: tag_name, is_flag_set(body),
				body->enumerators.items, body->enumerators.count);

	enumeration->stored = stored_type(enumeration, body);
	scope->has_type = true;
	if (tag)
		c_scope_publish(scope, "enum ", tag, &enumeration->unsized);
	free(tag_name);
	free(alias_name);
	return &enumeration->unsized;
}

int c_parse_enum(struct c_cursor *cursor, struct c_scope *scope, bool is_in_typedef,
		 const struct type **type, const struct c_token **tag)
{
	struct body body = { .next.type = &type_s32 };
	bool is_scoped = c_accept(cursor, "class") || c_accept(cursor, "struct");
	size_t outer;
	int error;

	c_accept_attributes(cursor, scope, &body.attributes);
	*tag = cursor->at->kind == C_WORD ? cursor->at++ : NULL;
	if (c_token_is(cursor->at, ":") && cursor->at[1].kind == C_WORD) {
		cursor->at++;
		if (c_parse_plain_type(cursor, scope, &body.underlying))
			return -EUSAGE;
	}
	if (!c_token_is(cursor->at, "{")) {
		*type = (*tag ? find_enum(scope, *tag) : NULL) ?: &type_undeclared;
		return 0;
	}
	if (c_scope_enter(cursor, scope, *tag, is_scoped && *tag ? *tag + 1 : *tag, &outer))
		return -EUSAGE;
	error = parse_body(cursor, scope, &body);
	c_scope_leave(scope, outer);
	if (!error)
		*type = define(scope, &body, *tag,
			       is_in_typedef && cursor->at->kind == C_WORD ? cursor->at : NULL);
	vec_each(enumerator, &body.enumerators)
		free((char *)enumerator->name);
	vec_free(&body.enumerators);
	return error;
}
