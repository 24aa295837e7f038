// Jumps that go by way of the dynamic linker.
#pragma once

#include "code/code.h"

// A word of the global offset table whose symbol the file defines itself. It leads there unless
// another file has a function of that name too.
struct own_import {
	struct address_range slot;
	uint64_t definition;
};

void imports_read(struct code *code);
bool import_is_stub(const struct code *code, uint64_t address);
// The slot that the stub at this address jumps through, or 0.
uint64_t import_slot_of_stub(const struct code *code, uint64_t stub);
// The file's own function for the slot, or 0.
uint64_t import_definition(const struct code *code, uint64_t slot);
