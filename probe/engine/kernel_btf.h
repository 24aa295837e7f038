// Finds structs and their members in the kernel's BTF, without copying it.
#pragma once

#include "common/memory.h"

#include <linux/btf.h>

struct kernel_btf {
	const char *names;
	size_t names_size;
	VEC(const struct btf_type *) by_id, structs;
	// If not 0, the types from the first one of this kind on could not be read.
	unsigned unknown_kind;
};

// `data` is aligned to 4 bytes, and outlives `btf`. There is nothing to free after a failure.
int kernel_btf_index(struct kernel_btf *btf, const void *data, size_t size);
void kernel_btf_free(struct kernel_btf *btf);

// NULL if there is none.
const struct btf_type *kernel_btf_struct(const struct kernel_btf *btf, const char *name);
// In bytes, or -ENOENT if there is no such member. Looks inside anonymous structs and unions too.
// The name may be a path, as in "context.tlb_gen".
long kernel_btf_member_offset(const struct kernel_btf *btf, const struct btf_type *type,
			      const char *name);
