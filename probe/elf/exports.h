// What an ELF file exports and imports, which stripping leaves in place.
#pragma once

#include "elf/image.h"

// Whether the dynamic symbol table defines this name.
bool image_exports(const struct image *image, const char *name);
// Whether it has the name as undefined.
bool image_imports(const struct image *image, const char *name);
