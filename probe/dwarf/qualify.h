// An entry's name with its namespaces and classes, as in "app::Server::handle".
#pragma once

#include "dwarf/state.h"

enum name_style {
	NAME_AS_DECLARED,
	NAME_AS_TYPED, // without the namespaces that source code need not name
};

// The result is to free. It is NULL if the entry has no name.
int qualify_name(struct debug_info *info, Dwarf_Die *die, enum name_style style, char **name);
// For a pass through all units, which will not come back to most of what has been listed.
void qualify_trim(struct debug_info *info);
void qualify_free(struct debug_info *info);

static inline bool tag_is_scope(int tag)
{
	return tag == DW_TAG_namespace || tag_is_composite(tag);
}

// Whether the names in a namespace or a struct are also those of the scope around it.
bool scope_is_transparent(Dwarf_Die *scope);
