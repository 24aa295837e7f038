// Places a parameter at a function's entry by what the function then stores in its frame.
#pragma once

#include "dwarf/frame_view.h"

// NULL unless the debug data puts the parameter, or its address, in a slot that is filled from
// registers.
const struct location *spill_find_source(const struct frame_view *view, Dwarf_Die *parameter,
					 const struct type *type);
