// Follows the moves at a function's start, to learn which register each parameter came in.
#pragma once

#include "code/code.h"

// Finds the first store to the stack at this distance from the register `base`. Returns the
// register that held the stored bytes on entry, and sets their number; or returns REGISTER_NONE.
int prologue_find_spill(const struct code *code, uint64_t entry, int base, int64_t offset,
			uint8_t *size);
