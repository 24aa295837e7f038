// The units of a file's DWARF. libdw reads none before its abbreviations have been checked.
#pragma once

#include "dwarf/debug_data.h"

// Any entry may refer to any unit, so this must come before an entry is read.
int units_check_all(struct debug_data *data);

// Finds the compilation unit with the code at this link-time address, or returns -ENOENT. Units of
// split DWARF are passed over: libdw would open the files that they name, which the target's owner
// chooses.
int units_find(struct debug_data *data, uint64_t address, Dwarf_Die *unit);

// A zeroed one is before the first unit.
struct unit_cursor {
	Dwarf_CU *unit;
	Dwarf_Die die;
	uint8_t type;
	size_t count;
	Dwarf_Off offset;
};

// Steps to the next unit, and returns 1, or 0 at the end. It gives back the memory of the units
// before it, except those that reach into its own chunk.
//
// It checks each unit as it comes to it. A pass that follows no reference to a later unit thus
// needs no units_check_all, and inflates the section only once.
int units_next(struct debug_data *data, struct unit_cursor *cursor);
// For such a pass: the offset of the entry's abstract origin or declaration if that lies in a unit
// that is still to come, or else 0. With `is_thorough`, it looks at the origins of those too.
Dwarf_Off units_origin_ahead(const struct debug_data *data, Dwarf_Die die, bool is_thorough);
