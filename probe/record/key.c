#include "record/key.h"

#include "common/index.h"
#include "query/enumeration.h"
#include "record/parts.h"

#include <math.h>
#include <string.h>

// Two probes may give one key as different types, such as int and size_t. Values of one class are
// compared by what they mean.
enum value_class {
	CLASS_INTEGER,
	CLASS_REAL,
	CLASS_STRING,
	CLASS_BYTES,
	CLASS_WHOLE,
	CLASS_NO_TEXT,
	CLASS_UNKNOWN
};

static enum value_class class_of(const struct datum *datum)
{
	if (datum->is_unknown)
		return CLASS_UNKNOWN;
	if (datum_points_at_no_text(datum))
		return CLASS_NO_TEXT;
	if (datum->kind == FIELD_STRING)
		return CLASS_STRING;
	if (datum->kind == FIELD_BYTES)
		return CLASS_BYTES;
	if (field_has_parts(datum->kind))
		return CLASS_WHOLE;
	return datum->kind <= FIELD_POINTER ? CLASS_INTEGER : CLASS_REAL;
}

static bool has_bytes(enum value_class class)
{
	return class == CLASS_STRING || class == CLASS_BYTES;
}

// A number that is the same for equal values of a class without bytes, and rises with the value.
static __int128 rank_of(const struct datum *datum, enum value_class class)
{
	double real;
	uint64_t bits;

	if (class == CLASS_UNKNOWN)
		return 0;
	if (class != CLASS_REAL)
		return datum->is_signed ? (__int128)(int64_t)datum->number
					: (__int128)datum->number;
	real = datum_real(datum);
	real = isnan(real) ? copysign(NAN, real) : real;
	memcpy(&bits, &real, sizeof bits);
	return bits >> 63 ? ~bits : bits | 1ULL << 63;
}

static uint64_t mix(uint64_t hash, uint64_t word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

static uint64_t mix_value(uint64_t hash, const struct datum *datum)
{
	enum value_class class = class_of(datum);
	struct datum part;

	if (class != CLASS_WHOLE)
		return mix(hash, has_bytes(class) ? index_hash(datum->bytes, datum->length)
						  : (uint64_t)rank_of(datum, class));
	for (struct parts parts = parts_of(datum); parts_next(&parts, &part);)
		hash = mix_value(hash, &part);
	return hash;
}

uint64_t key_hash(const struct tuple *key)
{
	uint64_t hash = key->cut_hash;

	for (size_t i = 0; i < key->schema->fields.count; i++)
		hash = mix_value(hash, &key->data[i]);
	for (size_t i = 0; key->stack && i < key->stack->depth; i++)
		hash = mix(hash, index_hash(key->stack->frames[i], strlen(key->stack->frames[i])));
	return hash;
}

// The same number in two enums is two values, as a row can show only one name.
__attribute__((noinline)) static int compare_names(const struct datum *a, const struct datum *b)
{
	char left[ENUMERATION_TEXT_MAX], right[ENUMERATION_TEXT_MAX];

	left[enumeration_spell(left, a->enumeration, a->number)] = '\0';
	right[enumeration_spell(right, b->enumeration, b->number)] = '\0';
	return strcmp(left, right);
}

static int compare_exactly(const struct datum *a, const struct datum *b);

static int compare_parts(const struct datum *a, const struct datum *b)
{
	struct parts left = parts_of(a), right = parts_of(b);
	int order = COMPARE(a->kind, b->kind)
			    ?: COMPARE(a->field->members.count, b->field->members.count);
	struct datum x, y;

	while (!order && parts_next(&left, &x) && parts_next(&right, &y))
		order = compare_exactly(&x, &y)
				?: strcmp(left.field->name ?: "", right.field->name ?: "");
	return order ?: COMPARE(a->is_cut, b->is_cut);
}

// Any order that tells all values apart. It reads no byte past a text's length.
static int compare_exactly(const struct datum *a, const struct datum *b)
{
	enum value_class class = class_of(a);

	if (class != class_of(b))
		return COMPARE(class, class_of(b));
	if (class == CLASS_WHOLE)
		return compare_parts(a, b);
	if (class == CLASS_INTEGER && a->enumeration != b->enumeration)
		return COMPARE(rank_of(a, class), rank_of(b, class)) ?: compare_names(a, b);
	if (!has_bytes(class))
		return COMPARE(rank_of(a, class), rank_of(b, class));
	return memcmp(a->bytes, b->bytes, MIN(a->length, b->length))
		       ?: COMPARE(a->length, b->length) ?: COMPARE(a->is_cut, b->is_cut);
}

int key_compare_values(const struct datum *a, const struct datum *b)
{
	bool are_strings = class_of(a) == CLASS_STRING && class_of(b) == CLASS_STRING;

	return (are_strings ? strverscmp(a->bytes, b->bytes) : 0) ?: compare_exactly(a, b);
}

static int compare_stacks(const struct stack *a, const struct stack *b)
{
	int order = 0;

	for (size_t i = 0; !order && i < MIN(a->depth, b->depth); i++)
		order = strverscmp(a->frames[i], b->frames[i]);
	return order ?: COMPARE(a->depth, b->depth) ?: COMPARE(a->is_cut, b->is_cut);
}

// The keys of one question have as many values, and all or none of them have stacks.
static int compare_by(const struct tuple *a, const struct tuple *b,
		      int (*compare)(const struct datum *, const struct datum *))
{
	int order = 0;

	for (size_t i = 0; !order && i < a->schema->fields.count; i++)
		order = compare(&a->data[i], &b->data[i]);
	if (!order && a->stack)
		order = compare_stacks(a->stack, b->stack);
	return order ?: COMPARE(a->cut_hash, b->cut_hash);
}

bool keys_are_equal(const struct tuple *a, const struct tuple *b)
{
	return !compare_by(a, b, compare_exactly);
}

int key_compare(const struct tuple *a, const struct tuple *b)
{
	return compare_by(a, b, key_compare_values);
}

static size_t stack_size(const struct stack *stack)
{
	return stack ? sizeof *stack + stack->depth * sizeof *stack->frames : 0;
}

static bool needs_copy(const struct datum *datum)
{
	return has_bytes(class_of(datum)) || field_has_parts(datum->kind);
}

size_t key_size(const struct tuple *key)
{
	size_t size = key->schema->fields.count * sizeof *key->data + stack_size(key->stack);

	for (size_t i = 0; i < key->schema->fields.count; i++)
		size += needs_copy(&key->data[i]) ? key->data[i].length + 1 : 0;
	for (size_t i = 0; key->stack && i < key->stack->depth; i++)
		size += strlen(key->stack->frames[i]) + 1;
	return size;
}

struct tuple key_copy(const struct tuple *key, void *memory)
{
	size_t count = key->schema->fields.count;
	struct datum *data = memory;
	struct stack *stack = (struct stack *)(data + count);
	char *text = (char *)stack + stack_size(key->stack);

	for (size_t i = 0; i < count; i++) {
		data[i] = key->data[i];
		data[i].bytes = text;
		if (!needs_copy(&data[i]))
			continue;
		text = mempcpy(text, key->data[i].bytes, data[i].length);
		*text++ = '\0';
	}
	if (!key->stack)
		return (struct tuple){ key->schema, data, NULL, key->cut_hash };
	*stack = *key->stack;
	for (size_t i = 0; i < stack->depth; i++) {
		stack->frames[i] = text;
		text = stpcpy(text, key->stack->frames[i]) + 1;
	}
	return (struct tuple){ key->schema, data, stack, key->cut_hash };
}
