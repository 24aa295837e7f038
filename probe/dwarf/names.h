// Finds the entries outside functions by their qualified names. Units are indexed one by one, and
// only until the answer is sure.
#pragma once

#include "dwarf/state.h"

enum name_kind {
	NAME_VARIABLE,
	NAME_TAG,	 // a struct, class, union or enum that is defined
	NAME_TYPEDEF,	 // or a base type
	NAME_ENUMERATOR, // its entry is that of its enum
};

// Looks in one unit and those that it imports, or with NULL in the whole file. If units disagree on
// what the name means, it says so and returns -ENOTUNIQ.
int names_find(struct debug_info *info, Dwarf_Die *unit, enum name_kind kind, const char *name,
	       Dwarf_Die *found);
// Replaces the declaration of a struct or an enum by its definition, and leaves a definition alone.
int names_find_definition(struct debug_info *info, Dwarf_Die *die);
// With link-time optimisation, one entry declares a variable and another says where it is.
int names_find_instance(struct debug_info *info, Dwarf_Die *variable);

// Whether a variable's entry says where it is, or what its value is.
bool variable_is_placed(Dwarf_Die *variable);
