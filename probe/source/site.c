#include "source/site.h"

#include "common/sink.h"

static void write_name(struct sink *text, const struct site *site, size_t index)
{
	const char *name = site->arguments[index].parameter.name;

	if (name)
		sink_text(text, name);
	else
		sink_printf(text, "arg%zu", index);
}

static void write_type(struct sink *text, const struct argument *argument, uint8_t pointer_size)
{
	const struct parameter *parameter = &argument->parameter;
	const struct operand *operand = &argument->operand;
	const char *character = !parameter->char_size	    ? "char"
				: parameter->char_size == 2 ? "char16_t"
							    : "char32_t";

	if (argument->shape == SHAPE_BYTE_ARRAY || argument->shape == SHAPE_LOCATED_BYTES)
		sink_text(text, "u8 *");
	else if (argument->shape != SHAPE_SCALAR || parameter->kind == PARAMETER_STRING)
		sink_printf(text, "%s *", character);
	else if (parameter->kind == PARAMETER_COUNTED_STRING)
		sink_printf(text, "%s ", character);
	else if (parameter->kind == PARAMETER_POINTER)
		sink_text(text, "void *");
	else if (operand->is_float || parameter->kind == PARAMETER_FLOAT)
		sink_text(text, operand->size == 4 ? "float " : "double ");
	else if (parameter->kind == PARAMETER_INTEGER)
		sink_printf(text, "%c%d ", parameter->is_signed ? 's' : 'u',
			    8 * (parameter->size ?: pointer_size));
	else
		sink_printf(text, "%c%d ", operand->is_signed ? 's' : 'u', 8 * operand->size);
}

char *site_declarations(const struct site *site)
{
	struct sink text;

	sink_open_memory(&text);
	for (size_t i = 0; i < site->argument_count; i++) {
		const struct parameter *parameter = &site->arguments[i].parameter;

		sink_text(&text, i ? ", " : "");
		write_type(&text, &site->arguments[i], site->pointer_size);
		write_name(&text, site, i);
		if (parameter->kind == PARAMETER_COUNTED_STRING) {
			sink_text(&text, "[");
			write_name(&text, site, parameter->length_index);
			sink_text(&text, "]");
		}
	}

	char *declarations = xstrndup(text.start, text.cursor - text.start);
	sink_close(&text);
	return declarations;
}
