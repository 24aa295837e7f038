// The registers and the frame at a place, as DWARF's expressions see them.
#pragma once

#include "dwarf/state.h"

// What an expression may refer to.
struct frame_view {
	const struct debug_place *place;
	Dwarf_Die *function; // the one that has the frame; or NULL
	// Set if the registers and the frame say nothing about the variable at this place.
	const char *why_no_frame;
	// Several statements can run at one address. The state before the first is wanted.
	bool is_at_start;
};

#define WHY_NOT_STORED "the function has not stored it yet"
#define WHY_RETURNED "it is gone when the function returns"
#define WHY_UNSUPPORTED "its location has a form that is not known"

// A register by its DWARF number, as it was at the view's place.
const struct term *view_register(const struct frame_view *view, uint64_t column);
// The expression that an attribute, which may be a location list, has for the place.
bool view_operations(const struct frame_view *view, Dwarf_Attribute *attribute, Dwarf_Op **ops,
		     size_t *count);
// The call frame information for the place, to free; or NULL.
Dwarf_Frame *view_frame_rules(const struct frame_view *view);
