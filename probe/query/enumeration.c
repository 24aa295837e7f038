#include "query/enumeration.h"

#include "common/text.h"

// The names lie in one block, in the order of their declaration.
static int compare_enumerators(const void *left, const void *right)
{
	const struct enumerator *a = left, *b = right;

	return (a->value > b->value) - (a->value < b->value)
		       ?: (a->name > b->name) - (a->name < b->name);
}

const struct enumerator *enumeration_find_value(const struct enumeration *enumeration,
						uint64_t value)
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

static bool is_negative(const struct enumerator *enumerator)
{
	return enumerator->type->is_signed && (int64_t)enumerator->value < 0;
}

// C makes 1 << 31 a negative int, but as a flag it is one bit.
static struct enumerator as_unsigned(struct enumerator flag)
{
	if (!is_negative(&flag))
		return flag;
	flag.type = type_integer(flag.type->size, false);
	flag.value = flag.type->size == 4 ? (uint32_t)flag.value : flag.value;
	return flag;
}

static void add_types(struct enumeration *enumeration)
{
	enumeration->unsized = type_undeclared;
	enumeration->unsized.enumeration = enumeration;
	for (size_t i = 0; i < LENGTH(enumeration->sized); i++) {
		for (int is_signed = 0; is_signed < 2; is_signed++) {
			enumeration->sized[i][is_signed] = *type_integer(1 << i >> 1, is_signed);
			enumeration->sized[i][is_signed].enumeration = enumeration;
		}
	}
}

struct enumeration *enumeration_add(type_pool *pool, const char *name, bool is_flag_set,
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
		struct enumerator *copy = &enumeration->enumerators[i];

		*copy = is_flag_set ? as_unsigned(enumerators[i]) : enumerators[i];
		copy->name = names;
		names = stpcpy(names, enumerators[i].name) + 1;
		if (is_negative(copy))
			enumeration->has_negative = true;
		else
			enumeration->largest = MAX(enumeration->largest, copy->value);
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
	if (enumeration->has_negative)
		is_signed = true;
	else if (enumeration->is_flag_set || enumeration->largest >> (8 * (size ?: 8) - 1))
		is_signed = false;
	return &enumeration->sized[__builtin_ffs(size)][is_signed];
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
	uint64_t unnamed = 0;
	char *out = text;

	for (; value; value &= value - 1) {
		uint64_t bit = value & -value;
		const struct enumerator *flag = enumeration_find_value(enumeration, bit);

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
	const struct enumerator *exact =
		enumeration ? enumeration_find_value(enumeration, value) : NULL;

	if (exact)
		return stpcpy(text, exact->name) - text;
	return enumeration && enumeration->is_flag_set ? put_flags(text, enumeration, value) - text
						       : 0;
}
