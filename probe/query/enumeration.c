#include "query/enumeration.h"

#include "common/text.h"

// The names lie in one block, in the order of their declaration.
static int compare_enumerators(const void *left, const void *right)
{
	const struct enumerator *a = left, *b = right;

	return (a->value > b->value) - (a->value < b->value)
		       ?: (a->name > b->name) - (a->name < b->name);
}

// Of several names for one value, this is the one that was declared first.
static const struct enumerator *find_value(const struct enumeration *enumeration, uint64_t value)
{
	size_t low = 0, high = enumeration->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (enumeration->enumerators[middle].value < value)
			low = middle + 1;
		else
			high = middle;
	}
	return low < enumeration->count && enumeration->enumerators[low].value == value
		       ? &enumeration->enumerators[low]
		       : NULL;
}

static void add_types(struct enumeration *enumeration)
{
	enumeration->unsized = type_undeclared;
	enumeration->unsized.enumeration = enumeration;
	for (size_t i = 0; i < LENGTH(enumeration->sized); i++) {
		for (int is_signed = 0; is_signed < 2; is_signed++) {
			enumeration->sized[i][is_signed] = *type_integer(1 << i, is_signed);
			enumeration->sized[i][is_signed].enumeration = enumeration;
		}
	}
}

const struct enumeration *enumeration_add(type_pool *pool, const char *name, bool is_flag_set,
					  const struct enumerator *enumerators, size_t count)
{
	size_t names_size = 0, longest = 0;
	struct enumeration *enumeration;
	char *names;

	for (size_t i = 0; i < count; i++) {
		names_size += strlen(enumerators[i].name) + 1;
		longest = MAX(longest, strlen(enumerators[i].name));
	}
	enumeration = xcalloc(1, sizeof *enumeration + count * sizeof *enumerators + names_size +
					 (name ? strlen(name) + 1 : 0));
	names = (char *)(enumeration->enumerators + count);
	for (size_t i = 0; i < count; i++) {
		const struct enumerator *from = &enumerators[i];

		enumeration->enumerators[i] = (struct enumerator){ names, from->value, from->type };
		names = stpcpy(names, from->name) + 1;
		if (from->type->is_signed && (int64_t)from->value < 0)
			enumeration->has_negative = true;
		else
			enumeration->largest = MAX(enumeration->largest, from->value);
	}
	qsort(enumeration->enumerators, count, sizeof *enumerators, compare_enumerators);
	enumeration->name = name ? memcpy(names, name, strlen(name) + 1) : NULL;
	enumeration->is_flag_set = is_flag_set;
	enumeration->count = count;
	enumeration->text_max =
		is_flag_set ? MIN(count, 64) * (longest + 1) + TEXT_NUMBER_MAX : longest;
	add_types(enumeration);
	// The pool frees the whole block by its first member.
	vec_push(pool, &enumeration->unsized);
	return enumeration;
}

const struct type *enumeration_type(const struct enumeration *enumeration, uint8_t size,
				    bool is_signed)
{
	bool needs_top_bit = enumeration->largest >> (8 * size - 1) == 1;

	return &enumeration->sized[__builtin_ctz(size)]
				  [enumeration->has_negative || (is_signed && !needs_top_bit)];
}

const struct enumerator *enumeration_find(const struct enumeration *enumeration, const char *name)
{
	for (size_t i = 0; i < enumeration->count; i++)
		if (!strcmp(enumeration->enumerators[i].name, name))
			return &enumeration->enumerators[i];
	return NULL;
}

static char *put_flags(char *text, const struct enumeration *enumeration, uint64_t value)
{
	// C makes 1 << 31 a negative int, which brings 32 more bits with it.
	bool is_negative_int = enumeration->has_negative && (int64_t)value == (int32_t)value;
	uint64_t bits = is_negative_int ? (uint32_t)value : value, unnamed = 0;
	char *out = text;

	for (; bits; bits &= bits - 1) {
		uint64_t bit = bits & -bits;
		const struct enumerator *flag =
			find_value(enumeration, is_negative_int ? (uint64_t)(int32_t)bit : bit);

		if (flag)
			out = text_literal(stpcpy(out, flag->name), "|");
		else
			unnamed |= bit;
	}
	if (out == text)
		return text;
	return unnamed ? text_hex(out, unnamed) : out - 1;
}

size_t enumeration_spell(char text[ENUMERATION_TEXT_MAX], const struct enumeration *enumeration,
			 uint64_t value)
{
	const struct enumerator *exact = enumeration ? find_value(enumeration, value) : NULL;

	if (exact)
		return stpcpy(text, exact->name) - text;
	return enumeration && enumeration->is_flag_set ? put_flags(text, enumeration, value) - text
						       : 0;
}
