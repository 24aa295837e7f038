// Asks the kernel what is mapped at an address of the traced process.
#pragma once

#include "bpf/file.h"
#include "bpf/handler/machine.h"
#include "bpf/vma.h"

enum { MAPPING_TRIES = 64 };

struct mapping {
	__u64 start, end, flags, file, page_offset;
};

static long copy_mapping(void *task, void *vma, struct mapping *mapping)
{
	(void)task;
	mapping->start = kernel_word((__u64)vma + settings.offsets.vma_start);
	mapping->end = kernel_word((__u64)vma + settings.offsets.vma_end);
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

// The VMA at the address, read from the process's maple tree without its lock; or 0. A node holds
// its parent, the last address of each child but the last, and its children. A pointer to a node
// has the node's type in its low byte.
__noinline __u64 vma_without_lock(struct scratch *scratch, __u64 address)
{
	enum { LEVELS_MAX = 8, LEAF = 1, BRANCH_WITH_GAPS = 3, PIVOTS = 15, PIVOTS_WITH_GAPS = 9 };
	__u64 node = kernel_word(kernel_word(bpf_get_current_task() + settings.offsets.task_mm) +
				 settings.offsets.mm_tree_root);

	for (int level = 0; scratch && level < LEVELS_MAX; level++) {
		__u64 type = node >> 3 & 15, child = 0, is_past = true;
		__u64 pivots = type == BRANCH_WITH_GAPS ? PIVOTS_WITH_GAPS : PIVOTS;

		bpf_probe_read_kernel(scratch->kernel.tree_node, sizeof scratch->kernel.tree_node,
				      (void *)(node & ~0xffULL));
		// Without branches, which would multiply the verifier's work.
		for (int i = 1; i <= PIVOTS; i++) {
			is_past &= (scratch->kernel.tree_node[i] - address) >> 63 &
				   ~scratch->kernel.tree_node[i] >> 63;
			barrier_var(is_past);
			child += is_past;
		}
		node = scratch->kernel.tree_node[(1 + pivots + at_most(child, pivots)) % 32];
		if (type == LEAF)
			return node;
	}
	return 0;
}

// Leaves the mapping zeroed if there is none. In a busy process, the kernel may never answer. What
// is read without the lock may be stale; then this returns false, to be called again.
static __always_inline bool find_mapping(struct scratch *scratch, __u64 address,
					 struct mapping *mapping)
{
	__u64 vma;

	*mapping = (struct mapping){};
	if (bpf_find_vma(bpf_get_current_task_btf(), address, copy_mapping, mapping, 0) !=
		    MAPPINGS_BUSY ||
	    !(vma = vma_without_lock(scratch, address)))
		return true;
	copy_mapping(NULL, (void *)vma, mapping);
	return address >= mapping->start && address < mapping->end;
}
