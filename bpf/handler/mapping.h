// Asks the kernel what is mapped at an address of the traced process.
#pragma once

#include "bpf/handler/state.h"

enum { VM_READ = 0x1, VM_EXEC = 0x4, VM_MAYSHARE = 0x80, VM_PFNMAP = 0x400, VM_IO = 0x4000 };
enum { MAPPINGS_BUSY = -16, MAPPING_TRIES = 4096 };

struct mapping {
	__u64 start, flags, file, page_offset;
};

static long copy_mapping(void *task, void *vma, struct mapping *mapping)
{
	(void)task;
	mapping->start = kernel_word((__u64)vma + settings.offsets.vma_start);
	mapping->flags = kernel_word((__u64)vma + settings.offsets.vma_flags);
	mapping->file = kernel_word((__u64)vma + settings.offsets.vma_file);
	mapping->page_offset = kernel_word((__u64)vma + settings.offsets.vma_page_offset);
	return 0;
}

// Unlike bpf_copy_from_user, this fails at once where a userfaultfd would have to serve the page:
// the kernel waits for one only in a fault that it may retry. It does wait for the mmap lock.
static __always_inline bool copy_from_process(void *to, __u64 size, __u64 from)
{
	return !IS_TRACEPOINT &&
	       !bpf_copy_from_user_task(to, size, (void *)from, bpf_get_current_task_btf(), 0);
}

// Leaves the mapping zeroed if there is none. The kernel does not answer while another thread is
// changing the address space; then this waits its turn and returns false, to be called again.
static __always_inline bool find_mapping(const struct slot *slot, __u64 address,
					 struct mapping *mapping)
{
	*mapping = (struct mapping){};
	if (bpf_find_vma(bpf_get_current_task_btf(), address, copy_mapping, mapping, 0) !=
	    MAPPINGS_BUSY)
		return true;
	copy_from_process(&mapping->page_offset, 1, slot->registers[MACHINE_IP]);
	return false;
}
