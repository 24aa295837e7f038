// Where the BPF programs find the members of the kernel's structs.
#pragma once

#include "bpf/control.h"
#include "common/diag.h"

#include <stddef.h>

// Fills in the offsets from the running kernel's BTF.
int offsets_read(struct kernel_offsets *offsets);
int offsets_parse(struct kernel_offsets *offsets, const void *btf, size_t size);
