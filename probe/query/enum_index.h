// The types and enumerators of provider files, by name. A later one replaces an earlier one of the
// same name.
#pragma once

#include "query/type.h"

// A zeroed one is empty.
struct enum_index {
	struct enum_entry *enumerators, *types;
};

// These copy the name. A type's name is written as in a declaration: "enum op", "struct item" or
// "op_t".
void enum_index_add_enumerator(struct enum_index *index, const struct enumerator *enumerator);
void enum_index_add_type(struct enum_index *index, const char *name, const struct type *type);

// These return NULL for a name that is not there.
const struct enumerator *enum_index_find_enumerator(const struct enum_index *index,
						    const char *name, size_t length);
const struct type *enum_index_find_type(const struct enum_index *index, const char *name);

// As C++ does, this also takes a tag without its keyword.
const struct type *enum_index_find_any_type(const struct enum_index *index, const char *name);

void enum_index_free(struct enum_index *index);
