// The kernel gives every 64-bit process the same vDSO, so ours tells what is where in theirs.
#pragma once

#include "target/space.h"

// Each gives an address in the process, or 0 if it has no such thing.
uint64_t vdso_clock_gettime(const struct space *space);
// So many bytes behind the end of the image, within its last page.
uint64_t vdso_spare_room(const struct space *space, size_t size);
