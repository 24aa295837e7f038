// The words in which the dynamic linker tells a file's code where variables are.
#pragma once

#include "dwarf/state.h"

const got_slot_list *got_slots_of(struct debug_info *info);
const struct term *got_slot_read(struct debug_info *info, const struct got_slot *slot);
