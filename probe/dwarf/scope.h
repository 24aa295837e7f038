// The function, blocks and inlined copies that enclose a place, and the variables that they
// declare.
#pragma once

#include "dwarf/state.h"

struct scope {
	const struct debug_place *place;
	Dwarf_Die unit;
	VEC(Dwarf_Die) levels;	   // from the function inwards; none if no function has the place
	size_t innermost_function; // the level of the last inlined copy, or 0
};

// Returns -ENOENT if no unit has the place. scope_free must follow in any case.
int scope_find(struct scope *scope, const struct debug_place *place);
void scope_free(struct scope *scope);
void scope_forget_functions(struct debug_info *info);

struct declaration {
	Dwarf_Die die;
	size_t level;
	// It is a child of the level's abstract origin. Unless a child of the level itself stands
	// for it, nothing of it is left in this copy.
	bool is_abstract;
};

typedef VEC(struct declaration) declaration_list;

// Appends the variables, parameters and types of a level, the abstract ones last.
int scope_list(const struct scope *scope, size_t level, declaration_list *declarations);
// Whether the source declares a local after the place, where it is not yet in scope.
bool scope_is_before(const struct scope *scope, const struct declaration *local);
