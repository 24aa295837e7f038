#include "output/wholes.h"

#include "output/values.h"
#include "record/parts.h"
#include "record/socket_address.h"

size_t whole_room(const struct datum *whole)
{
	size_t room = TEXT_NUMBER_MAX;
	struct datum part;

	if (whole->kind == FIELD_SOCKADDR)
		return room + TEXT_ESCAPED_MAX(SOCKET_TEXT_MAX);
	for (struct parts parts = parts_of(whole); parts_next(&parts, &part);)
		room += TEXT_ESCAPED_MAX(strlen(parts.field->name ?: "")) + datum_room(&part);
	return room;
}

static char *put_name(char *out, const char *name, enum escape style)
{
	return text_escape(out, name, strlen(name), style);
}

// Once it is parsed, a label reads as the text does.
static char *put_label(char *out, const struct datum *whole)
{
	char *text = xcalloc(whole_room(whole), 1), *end = whole_text(text, whole, ESCAPE_QUOTED);

	for (const char *at = text; at < end; *out++ = *at++)
		if (*at == '"' || *at == '\\')
			*out++ = '\\';
	free(text);
	return out;
}

char *whole_text(char *out, const struct datum *whole, enum escape style)
{
	const char *separator = "";
	struct datum part;

	if (style == ESCAPE_LABEL)
		return put_label(out, whole);
	*out++ = whole->kind == FIELD_ARRAY ? '[' : '{';
	for (struct parts parts = parts_of(whole); parts_next(&parts, &part); separator = ", ") {
		out = stpcpy(out, separator);
		if (parts.field->name)
			out = text_literal(put_name(out, parts.field->name, ESCAPE_BARE), "=");
		out = datum_text(out, &part, ESCAPE_QUOTED);
	}
	if (whole->field->is_cut)
		out = text_literal(stpcpy(out, separator), "...");
	*out++ = whole->kind == FIELD_ARRAY ? ']' : '}';
	return out;
}

char *whole_json(char *out, const struct datum *whole)
{
	const char *separator = "";
	struct datum part;

	*out++ = whole->kind == FIELD_ARRAY ? '[' : '{';
	for (struct parts parts = parts_of(whole); parts_next(&parts, &part); separator = ",") {
		out = stpcpy(out, separator);
		if (parts.field->name)
			out = text_literal(
				put_name(text_literal(out, "\""), parts.field->name, ESCAPE_JSON),
				"\":");
		out = datum_json(out, &part);
	}
	*out++ = whole->kind == FIELD_ARRAY ? ']' : '}';
	return out;
}

static void visit_enums(const struct datum *whole, struct sink *path, named_value_handler *handler,
			void *context)
{
	size_t length = path->cursor - path->start, index = 0;
	struct datum part;

	for (struct parts parts = parts_of(whole); parts_next(&parts, &part); index++) {
		if (!field_has_names(parts.field))
			continue;
		path->cursor = path->start + length;
		if (parts.field->name)
			sink_printf(path, ".%s", parts.field->name);
		else
			sink_printf(path, "[%zu]", index);
		if (field_has_parts(part.kind))
			visit_enums(&part, path, handler, context);
		else
			handler(context, sink_string(path), &part);
	}
}

void whole_each_enum(const struct datum *whole, named_value_handler *handler, void *context)
{
	struct sink path;

	sink_open_memory(&path);
	sink_string(&path);
	visit_enums(whole, &path, handler, context);
	sink_close(&path);
}
