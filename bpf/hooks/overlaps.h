// Finds out whether a system call is about to unmap or replace pages of --in-process.
#pragma once

#include "bpf/hooks/system_call.h"
#include "bpf/own_pages.h"

MAP(own_pages, BPF_MAP_TYPE_HASH, sizeof(struct own_pages_key), sizeof(struct own_pages),
    BPF_F_NO_PREALLOC);

struct overlap_search {
	__u64 start, end;
	__u32 pid, is_found;
};

static long search_chunk(__u32 chunk, struct overlap_search *search)
{
	const struct own_pages *pages =
		bpf_map_lookup_elem(&own_pages, &(struct own_pages_key){ search->pid, chunk });

	if (!pages)
		return LOOP_DONE;
	for (int i = 0; i < RANGES_IN_CHUNK; i++) {
		if (pages->ranges[i].start < search->end && search->start < pages->ranges[i].end) {
			search->is_found = true;
			return LOOP_DONE;
		}
	}
	return LOOP_ON;
}

// The size of shared memory does not show in shmat, so that counts as reaching to the top.
static __always_inline bool overlaps_own_pages(__u64 number)
{
	// The kernel's own constants for x86-64, and where pt_regs has each argument.
	enum { MMAP = 9, MUNMAP = 11, MREMAP = 25, SHMAT = 30 };
	enum { FIXED = 0x10, REMAP_FIXED = 2, SHM_REMAP = 040000 };
	enum { FIRST = 14, SECOND = 13, THIRD = 12, FOURTH = 7, FIFTH = 9 };
	struct overlap_search search = { 0 };

	if (number != MMAP && number != MUNMAP && number != MREMAP && number != SHMAT)
		return false;
	search.pid = current_pid_and_tid() >> 32;
	if (!is_in_set(PID_SET_MEMBERS, search.pid))
		return false;
	if (number == MUNMAP || (number == MMAP && (user_register(FOURTH) & FIXED))) {
		search.start = user_register(FIRST);
		search.end = search.start + user_register(SECOND);
	} else if (number == MREMAP && (user_register(FOURTH) & REMAP_FIXED)) {
		search.start = user_register(FIFTH);
		search.end = search.start + user_register(THIRD);
	} else if (number == SHMAT && (user_register(THIRD) & SHM_REMAP)) {
		search.start = user_register(SECOND);
		search.end = ~0ULL;
	} else {
		return false;
	}
	bpf_loop(OWN_CHUNKS_MAX, search_chunk, &search, 0);
	return search.is_found;
}
