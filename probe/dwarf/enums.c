#include "dwarf/enums.h"

#include "dwarf/names.h"
#include "dwarf/types.h"
#include "query/enumeration.h"

#include <string.h>

struct enum_reader {
	VEC(struct enumerator) enumerators;
	uint8_t size;
	bool is_signed;
	uint64_t content_hash;
};

static int add_enumerator(void *context, Dwarf_Die *die, unsigned int depth)
{
	struct enum_reader *reader = context;
	const char *name = dwarf_diename(die);
	unsigned int unused_bits = 64 - 8 * reader->size;
	uint64_t value = die_number(die, DW_AT_const_value, 0) << unused_bits;

	(void)depth;
	if (dwarf_tag(die) != DW_TAG_enumerator || !name || !*name ||
	    strnlen(name, ENUMERATOR_NAME_MAX + 1) > ENUMERATOR_NAME_MAX)
		return WALK_ON;
	value = reader->is_signed ? (uint64_t)((int64_t)value >> unused_bits)
				  : value >> unused_bits;

	bool fits_int = reader->is_signed ? (int64_t)value == (int32_t)value : value <= INT32_MAX;
	vec_push(&reader->enumerators,
		 (struct enumerator){ name, value,
				      fits_int ? &type_s32
					       : type_integer(reader->size, reader->is_signed) });
	reader->content_hash = hash_number(hash_text(reader->content_hash, name), value);
	return WALK_ON;
}

// DWARF does not say which enums are flag sets. Most values of one are single bits, the others are
// made of those bits, and together they are no plain count such as 0, 1, 2.
static bool looks_like_flags(const struct enum_reader *reader)
{
	uint64_t flags = 0, mask_bits = 0, largest = 0;
	size_t mask_count = 0;

	vec_each(enumerator, &reader->enumerators) {
		uint64_t bits = enumerator->value & UINT64_MAX >> (64 - 8 * reader->size);

		largest = MAX(largest, bits);
		if (powerof2(bits)) {
			flags |= bits;
		} else {
			mask_bits |= bits;
			mask_count++;
		}
	}

	size_t flag_count = __builtin_popcountll(flags);
	bool is_count = largest < reader->enumerators.count ||
			(mask_count && largest == reader->enumerators.count);
	return flag_count >= 2 && !is_count && !(mask_bits & ~flags) && 2 * mask_count < flag_count;
}

static const struct enumeration *keep_once(struct debug_enumerations *kept, const char *name,
					   const struct enum_reader *reader)
{
	uint64_t hash = hash_text(reader->content_hash, name ?: "");
	const struct enumeration *enumeration = hashed_find(&kept->by_content, hash);

	if (enumeration)
		return enumeration;
	enumeration = enumeration_add(&kept->pool, name, looks_like_flags(reader),
				      reader->enumerators.items, reader->enumerators.count);
	hashed_add(&kept->by_content, hash, (void *)enumeration);
	return enumeration;
}

int enums_convert(struct debug_info *info, Dwarf_Die *die, const char *name, bool is_typedef_name,
		  const struct type **type)
{
	Dwarf_Die definition = *die;
	int error = names_find_definition(info, &definition);
	Dwarf_Word size = sizeof(int);

	if (error && error != -ENOENT)
		return error;
	dwarf_aggregate_size(&definition, &size);
	if (!size || size > 8 || !powerof2(size)) {
		*type = type_add(&info->types, (struct type){ .kind = TYPE_OPAQUE, .size = size });
		return 0;
	}

	struct enum_reader reader = { .size = size, .is_signed = integer_is_signed(&definition) };
	reader.content_hash = hash_number(HASH_START, 2 * size + reader.is_signed);
	*type = type_integer(size, reader.is_signed);
	error = die_walk(&info->data, &definition, add_enumerator, &reader);
	if (!error && reader.enumerators.count) {
		char *spelled =
			name ? xasprintf("%s%s", is_typedef_name ? "" : "enum ", name) : NULL;

		*type = enumeration_type(keep_once(info->enumerations, spelled, &reader), size,
					 reader.is_signed);
		free(spelled);
	}
	vec_free(&reader.enumerators);
	return error;
}

void debug_enumerations_free(struct debug_enumerations *enumerations)
{
	hashed_free(&enumerations->by_content, NULL);
	type_pool_free(&enumerations->pool);
}
