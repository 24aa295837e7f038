// The types and enumerators of provider files, by name. A later one replaces an earlier one of the
// same name.
#pragma once

#include "query/type.h"

// A zeroed one is empty.
struct name_index {
	struct name_entry *enumerators, *types;
};

// These copy the name. A type's name is written as in a declaration: "enum op", "struct item" or
// "op_t".
void name_index_add_enumerator(struct name_index *index, const struct enumerator *enumerator);
void name_index_add_type(struct name_index *index, const char *name, const struct type *type);

// These return NULL for a name that is not there.
const struct enumerator *name_index_find_enumerator(const struct name_index *index,
						    const char *name, size_t length);
const struct type *name_index_find_type(const struct name_index *index, const char *name);

// As C++ does, this also takes a tag without its keyword.
const struct type *name_index_find_any_type(const struct name_index *index, const char *name);

void name_index_free(struct name_index *index);
