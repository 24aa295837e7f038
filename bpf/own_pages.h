// Where --in-process has mapped pages of its own in a process.
#pragma once

#include <linux/types.h>

enum { RANGES_IN_CHUNK = 32, OWN_CHUNKS_MAX = 512 };

// A process's chunks are numbered from 0 on.
struct own_pages_key {
	__u32 pid, chunk;
};

struct own_pages {
	struct {
		__u64 start, end; // both are 0 if it is not used
	} ranges[RANGES_IN_CHUNK];
};
