// What the instructions around an arm64 site tell of its operands.
#pragma once

#include "elf/image.h"

// At `site`, register `base` holds the page of a variable of `size` bytes. Returns the variable's
// offset in that page, or -1 if no instruction nearby shows it beyond doubt.
int arm64_offset_in_page(const struct image *image, uint64_t site, int base, int size);
