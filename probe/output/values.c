#include "output/values.h"

#include "query/enumeration.h"
#include "record/socket_address.h"

#include <math.h>
#include <stdio.h>

// The fewest digits that read back as the same value: as a float if `is_narrow`, else as a double.
static char *put_real(char *out, double value, bool is_narrow)
{
	for (int digits = is_narrow ? 6 : 15;; digits++) {
		int length = snprintf(out, TEXT_NUMBER_MAX, "%.*g", digits, value);

		if (!isfinite(value) ||
		    (is_narrow ? strtof(out, NULL) : strtod(out, NULL)) == value)
			return out + length;
	}
}

static char *put_bytes(char *out, const struct datum *datum)
{
	for (uint32_t i = 0; i < datum->length; i++)
		out = text_hex_byte(out, datum->bytes[i]);
	return out;
}

static char *put_integer(char *out, const struct datum *datum)
{
	return datum->is_signed ? text_i64(out, (int64_t)datum->number)
				: text_u64(out, datum->number);
}

// Its buffer is large, and so is kept out of the frame of datum_text.
__attribute__((noinline)) static char *put_named(char *out, const struct datum *datum,
						 enum escape style)
{
	char name[ENUMERATION_TEXT_MAX];
	size_t length = enumeration_spell(name, datum->enumeration, datum->number);

	return length ? text_escape(out, name, length, style) : put_integer(out, datum);
}

__attribute__((noinline)) static char *put_socket_address(char *out, const struct datum *datum,
							  enum escape style)
{
	char text[SOCKET_TEXT_MAX];
	struct datum string = socket_address_as_string(datum, text);

	return style == ESCAPE_JSON ? datum_json(out, &string) : datum_text(out, &string, style);
}

char *datum_text(char *out, const struct datum *datum, enum escape style)
{
	if (datum->is_unknown)
		return text_literal(out, "?");
	switch (datum->kind) {
	case FIELD_INTEGER:
		return datum->enumeration ? put_named(out, datum, style) : put_integer(out, datum);
	case FIELD_POINTER:
		return text_hex(out, datum->number);
	case FIELD_STRUCT:
	case FIELD_ARRAY:
		return whole_text(out, datum, style);
	case FIELD_SOCKADDR:
		return put_socket_address(out, datum, style);
	case FIELD_STRING:
		if (datum->is_formatted && style == ESCAPE_QUOTED)
			style = ESCAPE_BARE;
		*out = '"';
		out = text_escape(out + (style == ESCAPE_QUOTED), datum->bytes, datum->length,
				  style);
		*out = '"';
		out += style == ESCAPE_QUOTED;
		break;
	case FIELD_BYTES:
		out = text_literal(put_bytes(text_literal(out, "["), datum), "]");
		break;
	default:
		return put_real(out, datum_real(datum), datum->kind == FIELD_FLOAT);
	}
	return datum->is_cut ? text_literal(out, "...") : out;
}

char *datum_json(char *out, const struct datum *datum)
{
	// An argument keeps one type in JSON, so a string that is no text cannot become a number.
	if (datum->is_unknown || datum_points_at_no_text(datum))
		return text_literal(out, "null");
	if (datum->kind <= FIELD_POINTER && !datum->is_formatted)
		return put_integer(out, datum);
	if (datum->kind <= FIELD_POINTER)
		return text_literal(datum_text(text_literal(out, "\""), datum, ESCAPE_JSON), "\"");
	if (field_has_parts(datum->kind))
		return datum->kind == FIELD_SOCKADDR ? put_socket_address(out, datum, ESCAPE_JSON)
						     : whole_json(out, datum);
	if (datum->kind <= FIELD_DOUBLE && isfinite(datum_real(datum)))
		return put_real(out, datum_real(datum), false);
	*out++ = '"';
	if (datum->kind == FIELD_STRING)
		out = text_escape(out, datum->bytes, datum->length, ESCAPE_JSON);
	else // JSON has no number for infinity or NaN
		out = datum->kind == FIELD_BYTES ? put_bytes(out, datum)
						 : put_real(out, datum_real(datum), false);
	*out++ = '"';
	return out;
}

static bool has_field(const struct tuple *tuple, const char *name)
{
	vec_each(field, &tuple->schema->fields)
		if (strcmp(field->name, name) == 0)
			return true;
	return false;
}

// Beside the frames of --stack, a field named stack takes underscores until its name is free.
static void write_name(struct sink *sink, const struct tuple *tuple, size_t index,
		       bool is_beside_stack)
{
	const char *name = tuple->schema->fields.items[index].name;
	char renamed[sizeof "stack" + FIELDS_MAX] = "stack";

	if (is_beside_stack && strcmp(name, renamed) == 0)
		for (name = renamed; has_field(tuple, renamed);)
			renamed[strlen(renamed)] = '_';
	sink_json_string(sink, name);
}

static void start_truncated(struct sink *sink, const char *member, bool *is_first)
{
	sink_text(sink, ",");
	if (*is_first) {
		sink_json_string(sink, member);
		sink_text(sink, ":[");
	}
	*is_first = false;
}

static void write_truncated(struct sink *sink, const struct tuple *tuple, const char *member,
			    bool is_beside_stack)
{
	bool is_first = true;

	for (size_t i = 0; i < tuple->schema->fields.count; i++) {
		if (tuple->data[i].is_cut) {
			start_truncated(sink, member, &is_first);
			write_name(sink, tuple, i, is_beside_stack);
		}
	}
	if (tuple->stack && tuple->stack->is_cut) {
		start_truncated(sink, member, &is_first);
		sink_text(sink, "\"stack\"");
	}
	sink_text(sink, is_first ? "" : "]");
}

void json_hit_truncated(struct sink *sink, const struct tuple *tuple, const char *member)
{
	write_truncated(sink, tuple, member, false);
}

// Where write_names is.
struct naming {
	struct sink *sink;
	const struct tuple *tuple;
	const char *member;
	size_t index;
	bool is_beside_stack, is_first;
};

static void write_one_name(void *context, const char *path, const struct datum *datum)
{
	struct naming *naming = context;
	struct sink *sink = naming->sink;
	char name[ENUMERATION_TEXT_MAX];
	size_t length =
		datum->is_unknown ? 0 : enumeration_spell(name, datum->enumeration, datum->number);

	if (!length)
		return;
	sink_text(sink, ",");
	if (naming->is_first) {
		sink_json_string(sink, naming->member);
		sink_text(sink, ":{");
	}
	write_name(sink, naming->tuple, naming->index, naming->is_beside_stack);
	sink->cursor--; // the path goes within the quotes
	sink_escaped(sink, path, strlen(path), ESCAPE_JSON);
	sink_text(sink, "\":\"");
	sink_escaped(sink, name, length, ESCAPE_JSON);
	sink_text(sink, "\"");
	naming->is_first = false;
}

static void write_names(struct sink *sink, const struct tuple *tuple, const char *member,
			bool is_beside_stack)
{
	struct naming naming = { sink, tuple, member, 0, is_beside_stack, true };

	for (; naming.index < tuple->schema->fields.count; naming.index++) {
		const struct datum *datum = &tuple->data[naming.index];

		if (!field_has_parts(datum->kind))
			write_one_name(&naming, "", datum);
		else if (field_has_names(datum->field))
			whole_each_enum(datum, write_one_name, &naming);
	}
	sink_text(sink, naming.is_first ? "" : "}");
}

void json_names(struct sink *sink, const struct tuple *tuple, const char *member)
{
	write_names(sink, tuple, member, false);
}

static bool is_invalid_text(const struct datum *datum)
{
	return datum->kind == FIELD_STRING && !text_is_utf8(datum->bytes, datum->length);
}

// An object with the values that `is_wanted` picks, each as the given kind; nothing if none is.
static void write_as(struct sink *sink, const struct tuple *tuple, const char *opening,
		     bool (*is_wanted)(const struct datum *), enum field_kind kind)
{
	const char *before = opening;

	for (size_t i = 0; i < tuple->schema->fields.count; i++) {
		struct datum datum = tuple->data[i];

		if (!is_wanted(&datum))
			continue;
		datum.kind = kind;
		sink_text(sink, before);
		write_name(sink, tuple, i, tuple->stack);
		sink_text(sink, ":");
		sink->cursor = datum_json(sink_reserve(sink, datum_room(&datum)), &datum);
		before = ",";
	}
	sink_text(sink, before == opening ? "" : "}");
}

void json_truncated(struct sink *sink, const struct tuple *tuple)
{
	write_names(sink, tuple, "names", tuple->stack);
	write_truncated(sink, tuple, "truncated", tuple->stack);
	if (!tuple->schema->has_key)
		return;
	write_as(sink, tuple, ",\"raw\":{", datum_points_at_no_text, FIELD_INTEGER);
	write_as(sink, tuple, ",\"hex\":{", is_invalid_text, FIELD_BYTES);
}

void json_stack(struct sink *sink, const struct stack *stack)
{
	sink_text(sink, "\"stack\":[");
	for (size_t i = 0; i < stack->depth; i++) {
		sink_text(sink, i ? "," : "");
		sink_json_string(sink, stack->frames[i]);
	}
	sink_text(sink, "]");
}

void json_members(struct sink *sink, const struct tuple *tuple)
{
	for (size_t i = 0; i < tuple->schema->fields.count; i++) {
		sink_text(sink, i ? "," : "");
		write_name(sink, tuple, i, tuple->stack);
		sink_text(sink, ":");
		sink->cursor = datum_json(sink_reserve(sink, datum_room(&tuple->data[i])),
					  &tuple->data[i]);
	}
	if (tuple->stack) {
		sink_text(sink, tuple->schema->fields.count ? "," : "");
		json_stack(sink, tuple->stack);
	}
}

void text_stack_indented(struct sink *sink, const struct stack *stack, const char *indent)
{
	for (size_t i = 0; i < stack->depth; i++) {
		sink_text(sink, indent);
		sink_escaped(sink, stack->frames[i], strlen(stack->frames[i]), ESCAPE_BARE);
		sink_text(sink, "\n");
	}
	if (stack->is_cut)
		sink_printf(sink, "%s...\n", indent);
}

void text_stack(struct sink *sink, const struct stack *stack)
{
	text_stack_indented(sink, stack, "    ");
}

void text_mark_cut(struct sink *sink, const struct tuple *key)
{
	if (key->cut_hash)
		sink_printf(sink, "#%016llx", (unsigned long long)key->cut_hash);
}

void json_question(struct sink *sink, const struct question *question)
{
	if (!question->name)
		return;
	sink_text(sink, ",\"question\":");
	sink_json_string(sink, question->name);
}

void sink_i128(struct sink *sink, __int128 value)
{
	const uint64_t split = 1000000000000000000;
	unsigned __int128 magnitude = value < 0 ? -value : value;

	sink_text(sink, value < 0 ? "-" : "");
	if (magnitude <= UINT64_MAX) {
		sink_u64(sink, magnitude);
		return;
	}
	sink_i128(sink, (__int128)(magnitude / split));
	sink_printf(sink, "%018llu", (unsigned long long)(magnitude % split));
}
