// Where thread-local variables are. An address that may be stale at the hit is unknown.
#pragma once

#include "dwarf/state.h"

// `offset` counts from the start of the file's thread-local block.
const struct term *thread_local_address(struct debug_info *info, uint64_t offset);
// Here it counts from the thread pointer.
const struct term *thread_local_at_offset(struct debug_info *info, const struct term *offset);
