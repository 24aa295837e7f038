#include "source/site.h"

#include "common/sink.h"
#include "query/composite.h"
#include "query/enumeration.h"
#include "query/type_name.h"

static const struct type *type_of(const struct type *declared, const struct operand *operand,
				  uint8_t pointer_size)
{
	bool is_float = operand->is_float || declared->kind == TYPE_FLOAT;

	if (is_float && operand->size >= sizeof(float))
		return operand->size == sizeof(float) ? &type_float : &type_double;
	if (!is_float && declared->kind != TYPE_UNDECLARED)
		return declared;
	if (!is_float && declared->enumeration)
		return enumeration_type(declared->enumeration, operand->size ?: pointer_size,
					operand->is_signed);
	// Only this much can be a pointer, as no compiler calls one signed.
	if (operand->size == pointer_size && !operand->is_signed)
		return &type_undeclared;
	return type_integer(operand->size, operand->is_signed);
}

void site_add_argument(struct site *site, char *name, const struct type *declared,
		       struct operand operand)
{
	site->arguments[site->argument_count++] =
		(struct argument){ .name = name,
				   .type = type_of(declared, &operand, site->pointer_size),
				   .operand = operand };
}

int site_find_argument(const struct site *site, const char *name)
{
	char *end;
	unsigned long number;

	for (size_t i = 0; i < site->argument_count; i++)
		if (site->arguments[i].name && !strcmp(site->arguments[i].name, name))
			return (int)i;
	if (strncmp(name, "arg", 3) != 0)
		return -ENOENT;
	number = strtoul(name + 3, &end, 10);
	return end > name + 3 && !*end && number < site->argument_count - site->printed_count
		       ? (int)number
		       : -ENOENT;
}

char *site_argument_name(const struct site *site, size_t index)
{
	const char *name = site->arguments[index].name;

	return name ? xstrdup(name) : xasprintf("arg%zu", index);
}

static void write_name(struct sink *text, const struct site *site, size_t index)
{
	char *name = site_argument_name(site, index);

	sink_text(text, name);
	free(name);
}

// What stands before the name in a declaration.
static void write_type(struct sink *text, const struct type *type, uint8_t pointer_size)
{
	const struct type pointer = { .kind = TYPE_POINTER, .target = type->target };
	char *name;

	if (type->kind == TYPE_ARRAY || type->kind == TYPE_DYNAMIC_ARRAY)
		type = &pointer;
	else if (type->kind == TYPE_COUNTED_TEXT)
		type = type->target;
	else if (type->kind == TYPE_POINTER &&
		 (type_is_only_named(type->target) || type->target->kind == TYPE_ARRAY))
		type = &type_void_pointer;
	name = type_spell(type, pointer_size);
	sink_text(text, name);
	sink_text(text, strchr("*&", text->cursor[-1]) ? "" : " ");
	free(name);
}

char *site_declarations(const struct site *site)
{
	struct sink text;

	sink_open_memory(&text);
	for (size_t i = 0; i < site->argument_count; i++) {
		const struct type *type = site->arguments[i].type;

		sink_text(&text, i ? ", " : "");
		write_type(&text, type, site->pointer_size);
		write_name(&text, site, i);
		if (type->kind == TYPE_COUNTED_TEXT) {
			sink_text(&text, "[");
			write_name(&text, site, type->length_index);
			sink_text(&text, "]");
		}
	}

	char *declarations = xstrndup(text.start, text.cursor - text.start);
	sink_close(&text);
	return declarations;
}
