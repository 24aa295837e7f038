// Makes nodes of the type graph from DWARF's entries, each once.
#pragma once

#include "dwarf/state.h"
#include "query/composite.h"

// `die` is a type's entry.
int types_convert(struct debug_info *info, Dwarf_Die *die, const struct type **type);
// The type of a variable, a member or a function's result.
int types_of(struct debug_info *info, Dwarf_Die *die, const struct type **type);

// Where a struct's member or base class is. Returns false for any other child, and for those that
// have no fixed place in the object.
bool member_find_place(Dwarf_Die *die, struct member *member);
// How many elements a dimension of an array has, or 0 if that is not a constant.
uint64_t subrange_count(Dwarf_Die *subrange);
// Whether an integer's or an enum's entry is for a signed one.
bool integer_is_signed(Dwarf_Die *die);
