#include "recording/types.h"

#include "query/enumeration.h"

enum { POINTER_DEPTH_MAX = 8, ENUMERATORS_MAX = 1 << 18 };

enum { TYPE_KIND = 1, TYPE_SIZE, TYPE_IS_SIGNED, TYPE_TARGET, TYPE_LENGTH_INDEX, TYPE_ENUM };
enum { ENUM_NAME = 1, ENUM_IS_FLAG_SET, ENUM_ENUMERATOR };
enum { ENUMERATOR_NAME = 1, ENUMERATOR_VALUE, ENUMERATOR_SIZE, ENUMERATOR_IS_SIGNED };

// A recorded array has a length of its own at each hit, so it is always a dynamic one.
static const char *const kind_names[] = {
	[TYPE_VOID] = "void",
	[TYPE_BOOL] = "bool",
	[TYPE_INTEGER] = "integer",
	[TYPE_CHARACTER] = "character",
	[TYPE_FLOAT] = "float",
	[TYPE_POINTER] = "pointer",
	[TYPE_DYNAMIC_ARRAY] = "array",
	[TYPE_COUNTED_TEXT] = "counted",
	[TYPE_UNDECLARED] = "undeclared",
};

bool type_can_be_recorded(const struct type *type)
{
	return type->kind < LENGTH(kind_names) && kind_names[type->kind];
}

static void encode_enumeration(struct sink *type, const struct enumeration *enumeration)
{
	struct sink message, inner;

	sink_open_memory(&message);
	wire_add_string(&message, ENUM_NAME, enumeration->name);
	wire_add_number(&message, ENUM_IS_FLAG_SET, enumeration->is_flag_set);
	for (size_t i = 0; i < enumeration->count; i++) {
		const struct enumerator *enumerator = &enumeration->enumerators[i];

		sink_open_memory(&inner);
		wire_add_string(&inner, ENUMERATOR_NAME, enumerator->name);
		wire_add_number(&inner, ENUMERATOR_VALUE, enumerator->value);
		wire_add_number(&inner, ENUMERATOR_SIZE, enumerator->type->size);
		wire_add_number(&inner, ENUMERATOR_IS_SIGNED, enumerator->type->is_signed);
		wire_add_message(&message, ENUM_ENUMERATOR, &inner);
	}
	wire_add_message(type, TYPE_ENUM, &message);
}

// What a pointer points to is not in the recording, so void will do for a type that has no message.
static void encode(struct sink *message, const struct type *type, int depth)
{
	struct sink target;

	if (!type_can_be_recorded(type) || depth == POINTER_DEPTH_MAX)
		type = &type_void;
	wire_add_string(message, TYPE_KIND, kind_names[type->kind]);
	wire_add_number(message, TYPE_SIZE, type->size);
	wire_add_number(message, TYPE_IS_SIGNED, type->is_signed);
	if (type->target) {
		sink_open_memory(&target);
		encode(&target, type->target, depth + 1);
		wire_add_message(message, TYPE_TARGET, &target);
	}
	if (type->kind == TYPE_COUNTED_TEXT)
		wire_add_number(message, TYPE_LENGTH_INDEX, type->length_index);
	if (type->enumeration)
		encode_enumeration(message, type->enumeration);
}

void type_encode(struct sink *message, const struct type *type)
{
	encode(message, type, 0);
}

static bool is_integer_size(uint64_t size)
{
	return size <= sizeof(uint64_t) && !(size & (size - 1));
}

// The name is the caller's to free, even if this fails.
static bool decode_enumerator(struct enumerator *enumerator, struct wire message)
{
	struct wire_field field;
	uint64_t size = 0;
	bool is_signed = false;
	char *name = NULL;

	while (wire_next_field(&message, &field))
		if (field.id == ENUMERATOR_NAME)
			wire_copy_string(&name, &field);
		else if (field.id == ENUMERATOR_VALUE)
			enumerator->value = field.number;
		else if (field.id == ENUMERATOR_SIZE)
			size = field.number;
		else if (field.id == ENUMERATOR_IS_SIGNED)
			is_signed = field.number;
	enumerator->name = name;
	if (message.is_bad || !name || strlen(name) > ENUMERATOR_NAME_MAX || !is_integer_size(size))
		return false;
	enumerator->type = type_integer(size, is_signed);
	return true;
}

static const struct enumeration *decode_enumeration(struct recorded_types *types,
						    struct wire message)
{
	const struct enumeration *enumeration = NULL;
	VEC(struct enumerator) enumerators = { 0 };
	struct wire_field field;
	bool is_flag_set = false;
	char *name = NULL;

	types->size += sizeof *enumeration + 2 * wire_size(&message);
	while (wire_next_field(&message, &field))
		if (field.id == ENUM_NAME)
			wire_copy_string(&name, &field);
		else if (field.id == ENUM_IS_FLAG_SET)
			is_flag_set = field.number;
		else if (field.id == ENUM_ENUMERATOR)
			message.is_bad =
				!decode_enumerator(vec_push(&enumerators, (struct enumerator){ 0 }),
						   field.bytes) ||
				enumerators.count > ENUMERATORS_MAX;
	if (!message.is_bad)
		enumeration = enumeration_add(&types->pool, name, is_flag_set, enumerators.items,
					      enumerators.count);
	types->size += enumerators.count * sizeof *enumerators.items;
	vec_each(enumerator, &enumerators)
		free((char *)enumerator->name);
	vec_free(&enumerators);
	free(name);
	return enumeration;
}

struct known_enumeration {
	const struct enumeration *enumeration;
	size_t size;
	char message[];
};

static bool has_message(const void *item, const void *key)
{
	const struct known_enumeration *known = item;
	const struct wire *message = key;

	return known->size == wire_size(message) &&
	       !memcmp(known->message, message->at, known->size);
}

static const struct enumeration *find_enumeration(struct recorded_types *types, struct wire message)
{
	size_t size = wire_size(&message);
	uint64_t hash = index_hash(message.at, size);
	struct index_entry *entry = index_find(&types->enumerations, hash, has_message, &message);
	struct known_enumeration *known = entry->item;

	if (!known) {
		known = xcalloc(1, sizeof *known + size);
		*known = (struct known_enumeration){ decode_enumeration(types, message), size };
		memcpy(known->message, message.at, size);
		index_fill(&types->enumerations, entry, hash, known);
	}
	return known->enumeration;
}

// Whether the rest of the program can rely on it as on any other type.
static bool is_well_formed(const struct type *type)
{
	bool has_target = type->kind == TYPE_POINTER || type->kind == TYPE_DYNAMIC_ARRAY ||
			  type->kind == TYPE_COUNTED_TEXT;

	if (has_target != !!type->target ||
	    (type->enumeration && type->kind != TYPE_INTEGER && type->kind != TYPE_UNDECLARED))
		return false;
	switch (type->kind) {
	case TYPE_VOID:
	case TYPE_BOOL:
		return type->size == 1;
	case TYPE_CHARACTER:
		return type->size && type->size <= sizeof(uint32_t);
	case TYPE_FLOAT:
		return type->size >= sizeof(float);
	case TYPE_DYNAMIC_ARRAY:
		return type_is_integer(type->target) && type->target->size == 1;
	case TYPE_COUNTED_TEXT:
		return type->target->kind == TYPE_CHARACTER;
	default:
		return true;
	}
}

static bool decode_kind(enum type_kind *kind, const struct wire_field *field)
{
	for (*kind = 0; *kind < LENGTH(kind_names); ++*kind)
		if (kind_names[*kind] && wire_field_is(field, kind_names[*kind]))
			return true;
	return false;
}

static const struct type *decode(struct recorded_types *types, struct wire message, int depth)
{
	struct type type = { 0 };
	struct wire_field field;
	bool has_kind = false;

	while (depth <= POINTER_DEPTH_MAX && wire_next_field(&message, &field)) {
		if (field.id == TYPE_KIND) {
			has_kind = decode_kind(&type.kind, &field);
		} else if (field.id == TYPE_SIZE) {
			type.size = field.number;
			message.is_bad = !is_integer_size(field.number);
		} else if (field.id == TYPE_IS_SIGNED) {
			type.is_signed = field.number;
		} else if (field.id == TYPE_LENGTH_INDEX) {
			type.length_index = MIN(field.number, UINT8_MAX);
		} else if (field.id == TYPE_TARGET && !type.target) {
			type.target = decode(types, field.bytes, depth + 1) ?: &type_void;
		} else if (field.id == TYPE_ENUM && !type.enumeration) {
			message.is_bad = !(type.enumeration = find_enumeration(types, field.bytes));
		}
	}
	if (message.is_bad || !has_kind || !is_well_formed(&type) ||
	    (depth && type.target && type.kind != TYPE_POINTER))
		return NULL;
	types->size += 2 * sizeof type;
	return type_add(&types->pool, type);
}

const struct type *type_decode(struct recorded_types *types, struct wire message)
{
	return decode(types, message, 0);
}

void recorded_types_free(struct recorded_types *types)
{
	for (size_t i = 0; i < types->enumerations.size; i++)
		free(types->enumerations.entries[i].item);
	free(types->enumerations.entries);
	type_pool_free(&types->pool);
}
