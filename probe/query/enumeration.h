// Names for the values of an integer type: an enum, or a set of flags.
#pragma once

#include "query/type.h"

enum {
	ENUMERATOR_NAME_MAX = 255,
	// A name and a '|' for each bit, and then the bits that have no name.
	ENUMERATION_TEXT_MAX = 64 * (ENUMERATOR_NAME_MAX + 1) + 32,
};

// Copies the name and the enumerators, whose names are at most ENUMERATOR_NAME_MAX bytes long.
struct enumeration *enumeration_add(type_pool *pool, const char *name, bool is_flag_set,
				    const struct enumerator *enumerators, size_t count);

// Its type in `size` bytes, or POINTER_SIZED. `is_signed` counts only for an enum whose values fit
// either way.
const struct type *enumeration_type(const struct enumeration *enumeration, uint8_t size,
				    bool is_signed);

// The enumerator of this name, or NULL.
const struct enumerator *enumeration_find(const struct enumeration *enumeration, const char *name);

// The first that was declared with this value, or NULL.
const struct enumerator *enumeration_find_value(const struct enumeration *enumeration,
						uint64_t value);

// Writes "OP_PUT", or "READ|WRITE|0x40" for flags, with no NUL, and returns the length. That is 0
// if the value has no name, or if `enumeration` is NULL.
size_t enumeration_spell(char text[ENUMERATION_TEXT_MAX], const struct enumeration *enumeration,
			 uint64_t value);
