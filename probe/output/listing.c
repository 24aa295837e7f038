#include "output/listing.h"

static const char *character_type(const struct parameter *parameter)
{
	return !parameter->char_size ? "char" : parameter->char_size == 2 ? "char16_t" : "char32_t";
}

// Undeclared arguments get the note's type and their number.
static char *describe_arguments(const struct source *source)
{
	struct sink text;
	char *description;

	sink_open_memory(&text);
	for (size_t i = 0; i < source->argument_count; i++) {
		const struct argument *argument = &source->arguments[i];
		const struct parameter *parameter = &argument->parameter;
		const struct operand *operand = &argument->operand;
		bool is_declared = parameter->kind == PARAMETER_INTEGER;
		unsigned size =
			is_declared ? parameter->size ?: source->pointer_size : operand->size;

		sink_text(&text, i ? ", " : "");
		if (argument->shape == SHAPE_BYTE_ARRAY || argument->shape == SHAPE_LOCATED_BYTES)
			sink_text(&text, "u8 *");
		else if (argument->shape != SHAPE_SCALAR || parameter->kind == PARAMETER_STRING)
			sink_printf(&text, "%s *", character_type(parameter));
		else if (parameter->kind == PARAMETER_COUNTED_STRING)
			sink_printf(&text, "%s ", character_type(parameter));
		else if (parameter->kind == PARAMETER_POINTER)
			sink_text(&text, "void *");
		else if (operand->is_float || parameter->kind == PARAMETER_FLOAT)
			sink_text(&text, operand->size == 4 ? "float " : "double ");
		else
			sink_printf(&text, "%c%u ",
				    (is_declared ? parameter->is_signed : operand->is_signed) ? 's'
											      : 'u',
				    8 * size);
		if (parameter->name)
			sink_text(&text, parameter->name);
		else
			sink_printf(&text, "arg%zu", i);
		if (parameter->kind == PARAMETER_COUNTED_STRING)
			sink_printf(&text, "[%s]",
				    source->arguments[parameter->length_index].parameter.name
					    ?: "?");
	}
	description = xstrndup(text.start, text.cursor - text.start);
	sink_close(&text);
	return description;
}

void listing_json(struct sink *sink, const char *path, const struct usdt_site *site,
		  const struct source *source)
{
	char *arguments = describe_arguments(source);

	sink_text(sink, site ? "{\"type\":\"site\",\"file\":" : "{\"type\":\"tracepoint\"");
	if (site)
		sink_json_string(sink, path);
	sink_text(sink, ",\"provider\":");
	sink_json_string(sink, source->provider);
	sink_text(sink, ",\"probe\":");
	sink_json_string(sink, source->name);
	if (site) {
		sink_text(sink, ",\"offset\":");
		sink_u64(sink, site->offset);
		sink_text(sink, site->semaphore_offset || site->semaphore_is_unreachable
					? ",\"semaphore\":true"
					: ",\"semaphore\":false");
		sink_text(sink, ",\"operands\":[");
		for (size_t i = 0; i < site->operand_count; i++) {
			sink_text(sink, i ? "," : "");
			sink_json_string(sink, site->operand_texts[i]);
		}
		sink_text(sink, "]");
	}
	sink_text(sink, ",\"signature\":");
	sink_json_string(sink, arguments);
	sink_text(sink, "}\n");
	sink_end_record(sink);
	free(arguments);
}

void listing_text(struct sink *sink, const struct source *source, size_t site_count,
		  bool has_semaphore)
{
	char *arguments = describe_arguments(source);

	sink_text(sink, source->is_tracepoint ? "tracepoint:" : "  ");
	sink_escaped(sink, source->provider, strlen(source->provider), ESCAPE_BARE);
	sink_text(sink, ":");
	sink_escaped(sink, source->name, strlen(source->name), ESCAPE_BARE);
	sink_text(sink, "(");
	sink_escaped(sink, arguments, strlen(arguments), ESCAPE_BARE);
	sink_text(sink, site_count > 1 || has_semaphore ? ")  # " : ")");
	if (site_count > 1)
		sink_printf(sink, "%zu sites%s", site_count, has_semaphore ? ", " : "");
	sink_text(sink, has_semaphore ? "semaphore\n" : "\n");
	sink_end_record(sink);
	free(arguments);
}
