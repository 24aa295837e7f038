// The part of a walk that goes through a JIT compiler's code. The lock is held for both functions.
#pragma once

#include "stack/walk.h"

// Asks for unwinder_read_ahead if this is the library of a JVM.
void outside_files_note_mapping(struct unwinder *unwinder, pid_t pid,
				const struct code_mapping *mapping);
// Leaves the frame's names in unwinder->jit_names.
enum step outside_files_step(struct unwinder *unwinder, struct walk *walk, uint64_t address,
			     struct frame *frame);
