#include "cli/captured_values.h"

#include "record/parts.h"

static void add_field(struct captured_site *captured, size_t value)
{
	const struct field *field = &captured->schema->fields.items[captured->field_count];

	captured->fields[captured->field_count++] =
		(struct captured_field){ field->kind, value, field->guess };
	captured->is_plain &= field->kind <= FIELD_BYTES;
}

struct captured_site captured_site_of(const struct schema *schema, struct recorded_site *site,
				      uint32_t index)
{
	struct captured_site captured = { schema, site, index, .is_plain = !schema->has_stack };

	for (size_t i = 0; i < site->values.count; i++) {
		const struct recorded_value *value = &site->values.items[i];

		if (value->role > VALUE_PRINTED)
			continue;
		if (value_has_number(value))
			add_field(&captured, i);
		if (value->text && !value->is_guess)
			add_field(&captured, i);
	}
	return captured;
}

static inline struct recorded_text text_of(const struct datum *datum)
{
	return (struct recorded_text){ .bytes = datum->bytes,
				       .length = datum->length,
				       .flags = datum->is_unknown * TEXT_UNKNOWN |
						datum->is_cut * TEXT_CUT |
						datum->is_doubtful * TEXT_DOUBTFUL };
}

// What sym() and sockaddr() show is kept as text. Each part of a whole has its own flags.
static struct recorded_text text_of_decoded(const struct datum *datum, char room[SOCKET_TEXT_MAX])
{
	struct datum shown = *datum;

	if (datum->kind == FIELD_STRUCT || datum->kind == FIELD_ARRAY)
		return (struct recorded_text){ .bytes = datum->bytes, .length = datum->length };
	if (datum->kind == FIELD_SOCKADDR && !datum->is_unknown) {
		shown = socket_address_as_string(datum, room);
	} else if (datum->kind == FIELD_POINTER) {
		shown.bytes = room;
		shown.length = text_hex(room, datum->number) - room;
	}
	return text_of(&shown);
}

// Returns where the field ends.
static const char *take_decoded(struct captured_values *values,
				const struct captured_site *captured, size_t index,
				const struct hit *decoded, const char *at)
{
	const struct field *field = &captured->schema->fields.items[index];
	struct datum whole;

	values->texts[captured->fields[index].value] =
		text_of_decoded(&decoded->data[index], values->formatted[index]);
	return field_has_parts(field->kind) ? datum_take_whole(&whole, field, at) : at;
}

// These values come last, and have no fields.
static void take_call(struct captured_values *values, const struct recorded_site *site)
{
	for (size_t i = site->values.count; i--;) {
		enum value_role role = site->values.items[i].role;

		if (role < VALUE_FRAME || role > VALUE_GOROUTINE)
			return;
		values->numbers[i] = role == VALUE_FRAME       ? values->thread->frame
				     : role == VALUE_GOROUTINE ? values->thread->goroutine
							       : values->thread->return_address;
	}
}

void captured_values_take(struct captured_values *values, const struct captured_site *captured,
			  const struct record *record, const struct hit *decoded)
{
	const char *at = (const char *)(record + 1);
	uint64_t unknown_fields = record->unknown_numbers, unknown_values = 0;

	for (size_t i = 0; i < captured->field_count; i++) {
		struct captured_field field = captured->fields[i];
		struct datum text = { .kind = field.kind };

		if (field.kind <= FIELD_GUESS) {
			values->numbers[field.value] = *(const uint64_t *)at;
			values->texts[field.value].flags = TEXT_UNKNOWN;
			unknown_values |= (unknown_fields & 1) << field.value;
			unknown_fields >>= 1;
			at += sizeof(uint64_t);
		}
		if (field.kind > FIELD_BYTES) {
			at = take_decoded(values, captured, i, decoded, at);
		} else if (field.kind >= FIELD_GUESS) {
			at = datum_take_text(&text, at);
			values->texts[field.value] = text_of(&text);
		}
	}
	values->unknown_numbers = unknown_values;
	values->is_filtered = false;
	if (captured->site->has_filtered_starts) {
		values->is_filtered = (unknown_fields & 1) || !*(const uint64_t *)at;
		at += sizeof(uint64_t);
	}
	values->thread = (const void *)at;
	take_call(values, captured->site);
}
