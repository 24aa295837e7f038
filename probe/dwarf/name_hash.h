// Hashes a name so that the ways to spell one template's arguments are alike. gcc writes
// "Box<long unsigned int, 2>", clang "Box<unsigned long, 2UL>", and people leave out spaces.
#pragma once

#include <stdint.h>

// Continues from the hash of a prefix, such as "app::".
uint64_t hash_name(uint64_t prefix, const char *name);
