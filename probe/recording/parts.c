#include "recording/parts.h"

enum { PART_NAME = 1, PART_TYPE, PART_IS_ARRAY, PART_IS_CUT, PART_PART };
enum { PART_NAME_MAX = 1 << 12 };

void part_encode(struct sink *message, unsigned field, const struct recorded_part *part)
{
	struct sink own, type;

	sink_open_memory(&own);
	wire_add_string(&own, PART_NAME, part->name);
	if (part->type) {
		sink_open_memory(&type);
		type_encode(&type, part->type);
		wire_add_message(&own, PART_TYPE, &type);
	}
	wire_add_number(&own, PART_IS_ARRAY, part->is_array);
	wire_add_number(&own, PART_IS_CUT, part->is_cut);
	vec_each(inner, &part->parts)
		part_encode(&own, PART_PART, inner);
	wire_add_message(message, field, &own);
}

static bool is_well_formed(const struct recorded_part *part)
{
	vec_each(inner, &part->parts)
		if (part->type || part->is_array == !!inner->name)
			return false;
	return strlen(part->name ?: "") <= PART_NAME_MAX &&
	       !(part->type &&
		 (part->type->kind == TYPE_VOID || part->type->kind == TYPE_COUNTED_TEXT));
}

// `count` is that of the whole's parts so far.
static bool decode(struct recorded_part *part, struct recorded_types *types, struct wire message,
		   size_t *count)
{
	struct wire_field field;

	while (wire_next_field(&message, &field))
		if (field.id == PART_NAME)
			wire_copy_string(&part->name, &field);
		else if (field.id == PART_TYPE && !part->type)
			message.is_bad = !(part->type = type_decode(types, field.bytes));
		else if (field.id == PART_IS_ARRAY)
			part->is_array = field.number;
		else if (field.id == PART_IS_CUT)
			part->is_cut = field.number;
		else if (field.id == PART_PART)
			message.is_bad =
				++*count > WHOLE_PARTS_MAX ||
				!decode(vec_push(&part->parts, (struct recorded_part){ 0 }), types,
					field.bytes, count);
	types->size += part->parts.capacity * sizeof *part;
	return !message.is_bad && is_well_formed(part);
}

struct recorded_part *whole_decode(struct recorded_types *types, struct wire message)
{
	struct recorded_part *whole = xcalloc(1, sizeof *whole);
	size_t count = 0;

	if (decode(whole, types, message, &count) && !whole->type)
		return whole;
	whole_free(whole);
	return NULL;
}

size_t part_leaf_count(const struct recorded_part *part)
{
	size_t count = part->type != NULL;

	vec_each(inner, &part->parts)
		count += part_leaf_count(inner);
	return count;
}

static void free_part(struct recorded_part *part)
{
	vec_each(inner, &part->parts)
		free_part(inner);
	vec_free(&part->parts);
	free(part->name);
}

void whole_free(struct recorded_part *whole)
{
	if (whole)
		free_part(whole);
	free(whole);
}
