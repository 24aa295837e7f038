// Writes the code that leads from a patched point to the stub, and back.
#pragma once

#include "patch/point.h"

// Writes the code of the thunk that is to be at `address`. Returns false if that is too far away.
bool thunk_write(struct thunk *thunk, uint64_t address, const struct patch_point *point,
		 uint64_t bias);
// Writes a jump that is to be at `from`. Returns false if it cannot reach.
bool jump_write(uint8_t code[JUMP_SIZE], uint64_t from, uint64_t to);
