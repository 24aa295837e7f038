// The libraries that a program is linked with, found without running anything.
#pragma once

#include "common/memory.h"

typedef VEC(char *) path_list;

// Appends the real paths, to free, of those that it needs directly or through another. It follows
// the dynamic linker's usual rules, and leaves out what those do not find.
void needed_libraries(const char *program, path_list *paths);
