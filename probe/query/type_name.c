#include "query/type_name.h"

#include "common/sink.h"
#include "query/composite.h"

static void write_struct(struct sink *text, const struct type *type)
{
	const struct composite *composite = composite_of(type);
	const char *name = composite->name ?: "{...}";

	// C++ names need no keyword, and a name that is yet to be looked up has any that it needs.
	if (!type_is_only_named(type) && !strpbrk(name, ":<&"))
		sink_text(text, composite->is_union ? "union " : "struct ");
	sink_text(text, name);
}

static void write_element(struct sink *text, const struct type *type, uint8_t pointer_size)
{
	int bits = 8 * type_size(type, pointer_size);

	if (type->enumeration && type->enumeration->name)
		sink_text(text, type->enumeration->name);
	else if (type->kind == TYPE_STRUCT)
		write_struct(text, type);
	else if (type->kind == TYPE_VOID || type->kind == TYPE_OPAQUE)
		sink_text(text, "void");
	else if (type->kind == TYPE_FLOAT)
		sink_text(text, type->size == sizeof(float) ? "float" : "double");
	else if (type->kind == TYPE_CHARACTER && bits == 8)
		sink_text(text, "char");
	else if (type->kind == TYPE_CHARACTER)
		sink_printf(text, "char%d_t", bits);
	else
		sink_printf(text, "%c%d", type->is_signed ? 's' : 'u', bits);
}

static void write_type(struct sink *text, const struct type *type, uint8_t pointer_size, int depth)
{
	const struct type *element = type;

	while (element->kind == TYPE_ARRAY)
		element = element->target;
	if (depth == TYPE_DEPTH_MAX) {
		sink_text(text, "void");
	} else if (element->kind == TYPE_POINTER) {
		write_type(text, element->target, pointer_size, depth + 1);
		sink_text(text, text->cursor[-1] == '*' ? "" : " ");
		sink_text(text, element->is_reference ? "&" : "*");
	} else {
		write_element(text, element, pointer_size);
	}
	for (; type->kind == TYPE_ARRAY; type = type->target)
		sink_printf(text, "[%.0u]", type->count);
}

char *type_spell(const struct type *type, uint8_t pointer_size)
{
	struct sink text;
	char *spelling;

	sink_open_memory(&text);
	write_type(&text, type, pointer_size, 0);
	spelling = xstrdup(sink_string(&text));
	sink_close(&text);
	return spelling;
}
