// The kernel's own constants for a mapping.
#pragma once

enum {
	VM_READ = 0x1,
	VM_WRITE = 0x2,
	VM_EXEC = 0x4,
	VM_MAYSHARE = 0x80,
	VM_UFFD_MISSING = 0x200,
	VM_PFNMAP = 0x400,
	VM_UFFD_WP = 0x1000,
	VM_IO = 0x4000,
	VM_HUGETLB = 0x400000,
	VM_MIXEDMAP = 0x10000000,
};

#define VM_PKEY_BITS (0xfULL << 32)

// What bpf_find_vma returns while any thread wants to change the address space.
enum { MAPPINGS_BUSY = -16 };
