// What an ELF file exports, which stripping leaves in place.
#pragma once

#include "elf/image.h"

// Whether the dynamic symbol table defines this name.
bool image_exports(const struct image *image, const char *name);
