// Turns DWARF's location expressions into locations. What they cannot give for certain is unknown.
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

// A register by its DWARF number, as it was at the view's place.
const struct term *view_register(const struct frame_view *view, uint64_t column);
// The caller's stack pointer before the call.
const struct term *view_frame_address(const struct frame_view *view);

// From the DW_AT_location or DW_AT_const_value of a variable's entry.
const struct location *view_variable(const struct frame_view *view, Dwarf_Die *variable);
// Whether its location depends on the place in the code.
bool variable_has_location_list(Dwarf_Die *variable);
