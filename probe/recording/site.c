#include "recording/site.h"

enum { NAME_MAX_SIZE = 1 << 14 };

enum { SITE_SOURCE = 1, SITE_PROVIDER, SITE_NAME, SITE_POINTER_SIZE, SITE_FLAGS, SITE_VALUE };
enum { HAS_FILTERED_STARTS = 1, IS_IN_NO_SPAN = 2 };
enum {
	VALUE_ROLE = 1,
	VALUE_TEXT,
	VALUE_NAME,
	VALUE_EXPRESSION,
	VALUE_TYPE,
	VALUE_SIZE,
	VALUE_FLAGS,
	VALUE_CONSTANT,
	VALUE_WHOLE,
};

enum value_flag {
	IS_SIGNED = 1,
	IS_FLOAT = 2,
	IS_UNREADABLE = 4,
	IS_CONSTANT = 8,
	IS_GUESS = 16,
	LACKS_TEXT = 32,
	IS_FORMATTED = 64,
	STEPS_BY_TYPE = 128,
};

static const char *const source_names[SOURCE_KINDS] = {
	[SOURCE_USDT] = "usdt",
	[SOURCE_TRACEPOINT] = "tracepoint",
	[SOURCE_FUNCTION] = "function",
};

int recorded_site_find(const struct recorded_site *site, enum value_role role)
{
	vec_each(value, &site->values)
		if (value->role == role)
			return (int)(value - site->values.items);
	return -ENOENT;
}

static void encode_value(struct sink *site, const struct recorded_value *value)
{
	const struct operand *operand = &value->operand;
	bool is_constant = operand_is_constant(operand) && operand->index.number == REGISTER_NONE &&
			   !operand->thread_base;
	struct sink message, type;

	sink_open_memory(&message);
	wire_add_number(&message, VALUE_ROLE, value->role);
	wire_add_number(&message, VALUE_TEXT, value->text);
	wire_add_string(&message, VALUE_NAME, value->name);
	wire_add_string(&message, VALUE_EXPRESSION, value->expression);
	if (value->type) {
		sink_open_memory(&type);
		type_encode(&type, value->type);
		wire_add_message(&message, VALUE_TYPE, &type);
		wire_add_number(&message, VALUE_SIZE, operand->size);
		wire_add_number(&message, VALUE_FLAGS,
				operand->is_signed * IS_SIGNED | operand->is_float * IS_FLOAT |
					(operand->kind == OPERAND_UNREADABLE) * IS_UNREADABLE |
					is_constant * IS_CONSTANT | value->is_guess * IS_GUESS |
					value->lacks_text * LACKS_TEXT |
					value->is_formatted * IS_FORMATTED |
					value->steps_by_type * STEPS_BY_TYPE);
		wire_add_number(&message, VALUE_CONSTANT, is_constant ? operand->displacement : 0);
	}
	if (value->whole)
		part_encode(&message, VALUE_WHOLE, value->whole);
	wire_add_message(site, SITE_VALUE, &message);
}

void site_encode(struct sink *message, const struct recorded_site *site)
{
	wire_add_string(message, SITE_SOURCE, source_names[site->source]);
	wire_add_string(message, SITE_PROVIDER, site->provider);
	wire_add_string(message, SITE_NAME, site->name);
	wire_add_number(message, SITE_POINTER_SIZE, site->pointer_size);
	wire_add_number(message, SITE_FLAGS,
			site->has_filtered_starts * HAS_FILTERED_STARTS |
				site->is_in_no_span * IS_IN_NO_SPAN);
	vec_each(value, &site->values)
		encode_value(message, value);
}

static void decode_flags(struct recorded_value *value, uint64_t flags)
{
	value->operand.kind = flags & IS_UNREADABLE ? OPERAND_UNREADABLE
			      : flags & IS_CONSTANT ? OPERAND_VALUE
						    : OPERAND_MEMORY;
	value->operand.is_signed = flags & IS_SIGNED;
	value->operand.is_float = flags & IS_FLOAT;
	value->is_guess = flags & IS_GUESS;
	value->lacks_text = flags & LACKS_TEXT;
	value->is_formatted = flags & IS_FORMATTED;
	value->steps_by_type = flags & STEPS_BY_TYPE;
}

// Returns false if the hits that have it cannot be read.
static bool decode_value(struct recorded_value *value, struct recorded_types *types,
			 struct wire message)
{
	struct wire type = { 0 }, whole = { 0 };
	struct wire_field field;
	uint64_t text = 0;

	value->operand =
		(struct operand){ .text = "",
				  .why_unreadable = "it was unreadable when it was recorded",
				  .kind = OPERAND_MEMORY,
				  .base.number = REGISTER_NONE,
				  .index.number = REGISTER_NONE,
				  .address_size = sizeof(uint64_t) };
	while (wire_next_field(&message, &field)) {
		// clang-format off
		switch (field.id) {
		case VALUE_ROLE:	value->role = MIN(field.number, INT32_MAX); break;
		case VALUE_TEXT:	text = field.number; break;
		case VALUE_NAME:	wire_copy_string(&value->name, &field); break;
		case VALUE_EXPRESSION:	wire_copy_string(&value->expression, &field); break;
		case VALUE_TYPE:	type = field.bytes; break;
		case VALUE_WHOLE:	whole = field.bytes; break;
		case VALUE_SIZE:	value->operand.size = MIN(field.number, UINT8_MAX); break;
		case VALUE_FLAGS:	decode_flags(value, field.number); break;
		case VALUE_CONSTANT:	value->operand.displacement = (int64_t)field.number; break;
		default:		break;
		}
		// clang-format on
	}
	value->text = MIN(text, VALUE_ONLY_TEXT);
	value->type = type_decode(types, type);
	if (whole.at && !(value->whole = whole_decode(types, whole)))
		value->type = NULL;
	return !message.is_bad && text <= VALUE_ONLY_TEXT;
}

static bool is_usable_name(const char *name)
{
	return name && strlen(name) <= NAME_MAX_SIZE;
}

// Whether a question can be planned with it.
static bool is_usable_value(const struct recorded_value *value)
{
	uint8_t size = value->operand.size;

	if (!value->type || value->type->kind == TYPE_VOID || !size || size > sizeof(uint64_t) ||
	    (size & (size - 1)))
		return false;
	if (value->role == VALUE_PRINTED && (!value->name || !value->expression))
		return false;
	return (!value->whole || !value_has_number(value)) &&
	       (!value->name || is_usable_name(value->name)) &&
	       (value->type->kind == TYPE_DYNAMIC_ARRAY) == (value->text == VALUE_ONLY_TEXT) &&
	       (value->type->kind == TYPE_COUNTED_TEXT) == (value->text == VALUE_COUNTED);
}

// Also counts the arguments.
static bool is_usable_site(struct recorded_site *site)
{
	size_t named_count = 0;

	vec_each(value, &site->values) {
		if (value->role != VALUE_ARGUMENT && value->role != VALUE_PRINTED)
			continue;
		if (!is_usable_value(value) || ++named_count > FIELDS_MAX ||
		    (value->role == VALUE_ARGUMENT &&
		     value != &site->values.items[site->argument_count++]))
			return false;
	}
	return site->source == SOURCE_TRACEPOINT || site->argument_count <= USDT_OPERANDS_MAX;
}

static enum source_kind decode_source(const struct wire_field *field)
{
	enum source_kind source = 0;

	while (source < SOURCE_KINDS && !wire_field_is(field, source_names[source]))
		source++;
	return source;
}

struct recorded_site *site_decode(struct recorded_types *types, struct wire message)
{
	struct recorded_site *site = xcalloc(1, sizeof *site);
	struct wire_field field;
	uint64_t flags = 0;

	site->source = SOURCE_KINDS;
	while (wire_next_field(&message, &field))
		if (field.id == SITE_SOURCE)
			site->source = decode_source(&field);
		else if (field.id == SITE_PROVIDER)
			wire_copy_string(&site->provider, &field);
		else if (field.id == SITE_NAME)
			wire_copy_string(&site->name, &field);
		else if (field.id == SITE_POINTER_SIZE)
			site->pointer_size = MIN(field.number, UINT8_MAX);
		else if (field.id == SITE_FLAGS)
			flags = field.number;
		else if (field.id == SITE_VALUE)
			message.is_bad =
				site->values.count == SITE_VALUES_MAX ||
				!decode_value(vec_push(&site->values, (struct recorded_value){ 0 }),
					      types, field.bytes);
	if (message.is_bad || !is_usable_name(site->provider) || !is_usable_name(site->name) ||
	    (site->pointer_size != sizeof(uint32_t) && site->pointer_size != sizeof(uint64_t))) {
		recorded_site_free(site);
		return NULL;
	}
	site->has_filtered_starts = flags & HAS_FILTERED_STARTS;
	site->is_in_no_span = flags & IS_IN_NO_SPAN;
	if (!is_usable_site(site))
		site->source = SOURCE_KINDS;
	return site;
}

void recorded_site_free(struct recorded_site *site)
{
	vec_each(value, &site->values) {
		free(value->name);
		free(value->expression);
		whole_free(value->whole);
	}
	vec_free(&site->values);
	free(site->provider);
	free(site->name);
	free(site);
}
