#include "query/agreement.h"

bool parameter_may_cut_pointer(const struct parameter *parameter, const struct operand *operand,
			       uint8_t pointer_size)
{
	return parameter->kind == PARAMETER_INTEGER && parameter->size &&
	       parameter->size < pointer_size && operand->size == pointer_size &&
	       !operand->is_signed && !operand->is_float && operand->kind != OPERAND_UNREADABLE &&
	       !operand_is_constant(operand);
}

static bool holds(const struct parameter *parameter, const struct note_arguments *note,
		  size_t index, bool is_inline)
{
	const struct operand *operand = &note->operands[index];
	bool is_known_integer =
		note->builtin && note->builtin->parameters[index].kind == PARAMETER_INTEGER;
	// Probe macros pass an expression as it is, so a null pointer may be a plain 0.
	bool is_zero = operand_is_constant(operand) && !operand->displacement;

	if (parameter->kind == PARAMETER_UNKNOWN)
		return true;
	if (operand->is_float)
		return parameter->kind == PARAMETER_FLOAT ||
		       (is_inline && parameter->kind == PARAMETER_INTEGER);
	// Older headers do not mark a float, and write its size without a sign.
	if (parameter->kind == PARAMETER_FLOAT)
		return operand->is_signed ? is_inline && operand->size == parameter->size
					  : operand->size >= sizeof(float);
	if (parameter->kind == PARAMETER_INTEGER)
		return is_inline || is_known_integer ||
		       !parameter_may_cut_pointer(parameter, operand, note->pointer_size);
	return operand->size >= note->pointer_size || operand->may_be_array || is_zero ||
	       (is_inline && parameter->kind == PARAMETER_POINTER);
}

static void explain(const struct parameter *parameter, const struct operand *operand)
{
	const char *declared = parameter->kind == PARAMETER_INTEGER ? "an integer"
			       : parameter->kind == PARAMETER_FLOAT ? "a floating-point number"
								    : "a pointer";

	if (operand->is_float)
		diag_note("'%s' is declared as %s, but the probe passes a floating-point number",
			  parameter->name, declared);
	else if (parameter->kind == PARAMETER_INTEGER)
		diag_note(
			"'%s' is declared as a %d-byte integer, but the probe passes a pointer or a size_t",
			parameter->name, parameter->size);
	else
		diag_note("'%s' is declared as %s, but the probe passes a %d-byte integer",
			  parameter->name, declared, operand->size);
}

bool signature_agrees(const struct signature *signature, const struct note_arguments *note)
{
	bool is_inline = !signature->file;

	if (!is_inline && signature->count != note->count) {
		diag_note("it declares %zu argument%s, but the probe has %zu", signature->count,
			  signature->count == 1 ? "" : "s", note->count);
		return false;
	}
	for (size_t i = 0; i < MIN(signature->count, note->count); i++)
		if (!holds(&signature->parameters[i], note, i, is_inline)) {
			explain(&signature->parameters[i], &note->operands[i]);
			return false;
		}
	return true;
}

const struct signature *signature_find(const signature_list *list, const struct usdt_site *site,
				       const struct note_arguments *note)
{
	const struct signature *variant = NULL;
	struct diag_message unused;

	do
		variant = signature_next(list, site->provider, site->name, variant);
	while (variant && !diag_captured(&unused, signature_agrees(variant, note)));
	return variant;
}
