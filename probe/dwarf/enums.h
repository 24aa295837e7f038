// Makes enums and flag sets from DWARF's entries.
#pragma once

#include "dwarf/state.h"

// `name` is NULL, or is qualified and has no keyword.
int enums_convert(struct debug_info *info, Dwarf_Die *die, const char *name, bool is_typedef_name,
		  const struct type **type);
