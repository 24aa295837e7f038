#pragma once

#include "bpf/control.h"

// Fills in the offsets from the kernel's BTF; -1 after saying why
// not.
int offsets_read(struct kernel_offsets *offsets);
