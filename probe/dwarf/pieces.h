// Puts a variable's location together from the pieces that DWARF describes.
#pragma once

#include "dwarf/frame_view.h"

// From the DW_AT_location or DW_AT_const_value of a variable's entry.
const struct location *view_variable(const struct frame_view *view, Dwarf_Die *variable);
// Whether its location depends on the place in the code.
bool variable_has_location_list(Dwarf_Die *variable);
