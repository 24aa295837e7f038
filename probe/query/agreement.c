#include "query/agreement.h"

#include "elf/exports.h"

#include <string.h>

bool declaration_may_cut_pointer(const struct type *declared, const struct operand *operand,
				 uint8_t pointer_size)
{
	return type_is_integer(declared) && type_size(declared, pointer_size) < pointer_size &&
	       operand->size == pointer_size && !operand->is_signed && !operand->is_float &&
	       operand->kind != OPERAND_UNREADABLE && !operand_is_constant(operand);
}

static bool argument_agrees(const struct type *declared, const struct note_arguments *note,
			    size_t index, bool is_inline)
{
	const struct operand *operand = &note->operands[index];
	const struct type *known =
		note->builtin ? note->builtin->parameters[index].type : &type_undeclared;
	bool is_known_integer = type_is_integer(known) || known->enumeration;
	// Probe macros pass an expression as it is, so a null pointer may be a plain 0.
	bool is_zero = operand_is_constant(operand) && !operand->displacement;
	bool is_plain_address = declared->kind == TYPE_POINTER && !type_is_c_string(declared);

	if (declared->kind == TYPE_UNDECLARED)
		return true;
	if (operand->is_float)
		return declared->kind == TYPE_FLOAT || (is_inline && type_is_integer(declared));
	// Older headers do not mark a float, and write its size without a sign.
	if (declared->kind == TYPE_FLOAT)
		return operand->is_signed ? is_inline && operand->size == declared->size
					  : operand->size >= sizeof(float);
	if (type_is_integer(declared))
		return is_inline || is_known_integer ||
		       !declaration_may_cut_pointer(declared, operand, note->pointer_size);
	return operand->size >= note->pointer_size || operand->may_be_array || is_zero ||
	       (is_inline && is_plain_address);
}

static bool count_agrees(const struct signature *signature, const struct note_arguments *note)
{
	return !signature->file || signature->count == note->count;
}

// The first parameter that does not agree with its operand, or NULL.
static const struct parameter *find_disagreeing(const struct signature *signature,
						const struct note_arguments *note)
{
	for (size_t i = 0; i < MIN(signature->count, note->count); i++)
		if (!argument_agrees(signature->parameters[i].type, note, i, !signature->file))
			return &signature->parameters[i];
	return NULL;
}

static bool has_builtin_names(const struct signature *signature, const struct note_arguments *note)
{
	for (size_t i = 0; note->builtin && i < MIN(signature->count, note->count); i++)
		if (strcmp(signature->parameters[i].name,
			   note->builtin->parameters[i].name ?: "") != 0)
			return false;
	return note->builtin;
}

// A recording has no file to look into, but has the names that were right for it.
static bool lacks_symbol(const struct signature *signature, const struct note_arguments *note)
{
	return signature->required_symbol &&
	       !(note->image ? image_exports(note->image, signature->required_symbol)
			     : has_builtin_names(signature, note));
}

bool signature_agrees(const struct signature *signature, const struct note_arguments *note)
{
	return count_agrees(signature, note) && !find_disagreeing(signature, note) &&
	       !lacks_symbol(signature, note);
}

static char *explain(const struct parameter *parameter, const struct operand *operand)
{
	const struct type *type = parameter->type;
	const char *declared = type_is_integer(type)	  ? "an integer"
			       : type->kind == TYPE_FLOAT ? "a floating-point number"
							  : "a pointer";

	if (operand->is_float)
		return xasprintf(
			"'%s' is declared as %s, but the probe passes a floating-point number",
			parameter->name, declared);
	if (type_is_integer(type))
		return xasprintf(
			"'%s' is declared as a %d-byte integer, but the probe passes a pointer or a size_t",
			parameter->name, type->size);
	return xasprintf("'%s' is declared as %s, but the probe passes a %d-byte integer",
			 parameter->name, declared, operand->size);
}

char *signature_disagreement(const struct signature *signature, const struct note_arguments *note)
{
	const struct parameter *parameter = find_disagreeing(signature, note);

	if (lacks_symbol(signature, note))
		return xasprintf("it requires the symbol %s, which the file does not export",
				 signature->required_symbol);
	if (parameter && count_agrees(signature, note))
		return explain(parameter, &note->operands[parameter - signature->parameters]);
	return xasprintf("it declares %zu argument%s, but the probe has %zu", signature->count,
			 signature->count == 1 ? "" : "s", note->count);
}

const struct signature *signature_find(const signature_list *list, const struct usdt_site *site,
				       const struct note_arguments *note)
{
	const struct signature *variant = NULL;

	do
		variant = signature_next(list, site->provider, site->name, variant);
	while (variant && !signature_agrees(variant, note));
	return variant;
}
