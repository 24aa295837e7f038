// Code that a program copies to another address takes its patches along, and those then lead to no
// pad. This finds such copies by their bytes, and puts the file's own back.
#pragma once

#include "target/space.h"

enum { PATCH_CONTEXT = 32 };

// A patch as it stands in a process.
struct patch_sample {
	// One begins with the jump, and the other ends with it.
	uint8_t from[PATCH_CONTEXT], up_to[PATCH_CONTEXT];
	uint8_t index; // of the patched byte within the jump
	uint8_t own;   // what the file has there
};

typedef VEC(struct patch_sample) patch_sample_list;

// Appends one for the jump at `address`.
void copies_add_sample(patch_sample_list *samples, const struct space *space, uint64_t address,
		       uint8_t index, uint8_t own);
// Looks through the executable memory that is no file's. Call it once the originals are restored.
void copies_repair(const struct space *space, patch_sample_list *samples);
