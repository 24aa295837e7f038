#include "query/c_attribute.h"

#include "query/c_base_type.h"
#include "query/c_constant.h"

enum { ALIGNMENT_MAX = 1 << 28, BIGGEST_ALIGNMENT = 16 };

// Any attribute may be written between pairs of underscores.
static bool is_called(struct c_token word, const char *name)
{
	while (word.length && *word.text == '_') {
		word.text++;
		word.length--;
	}
	while (word.length && word.text[word.length - 1] == '_')
		word.length--;
	return word.length && c_token_is(&word, name);
}

// Starts at the attribute's name.
static void take_alignment(struct c_cursor *cursor, struct c_scope *scope,
			   struct c_attributes *attributes)
{
	const struct c_token *name = cursor->at++;
	struct c_constant wanted = { .value = BIGGEST_ALIGNMENT };
	struct diag_message why;

	if ((c_token_is(cursor->at, "(") &&
	     diag_captured(&why, c_evaluate_constant(cursor, scope, &wanted))) ||
	    wanted.value > ALIGNMENT_MAX || !powerof2(wanted.value))
		attributes->unknown = name;
	else
		attributes->alignment = MAX(attributes->alignment, wanted.value);
}

static bool is_not_understood(const struct c_token *word)
{
	static const char *const names[] = {
		"vector_size", "ext_vector_type",      "mode",
		"ms_struct",   "scalar_storage_order", "no_unique_address"
	};

	for (size_t i = 0; i < LENGTH(names); i++)
		if (is_called(*word, names[i]))
			return true;
	return false;
}

void c_accept_attributes(struct c_cursor *cursor, struct c_scope *scope,
			 struct c_attributes *attributes)
{
	for (const struct c_token *after; (after = c_after_attribute(cursor->at));
	     cursor->at = after) {
		while (cursor->at < after) {
			const struct c_token *word = cursor->at;

			attributes->is_packed |= is_called(*word, "packed");
			attributes->is_flag_enum |= is_called(*word, "flag_enum");
			if (is_not_understood(word))
				attributes->unknown = word;
			if (is_called(*word, "aligned") || is_called(*word, "alignas") ||
			    is_called(*word, "Alignas"))
				take_alignment(cursor, scope, attributes);
			else
				cursor->at++;
		}
	}
}

void c_attributes_since(const struct c_token *start, const struct c_cursor *cursor,
			struct c_scope *scope, const struct c_declaration *declaration,
			struct c_attributes *attributes)
{
	for (struct c_cursor at = { start, cursor->file }; at.at < cursor->at;) {
		attributes->is_atomic |= c_token_is(at.at, "_Atomic");
		if (at.at == declaration->definition)
			at.at = declaration->definition_end;
		else if (c_after_attribute(at.at))
			c_accept_attributes(&at, scope, attributes);
		else
			at.at++;
	}
}
