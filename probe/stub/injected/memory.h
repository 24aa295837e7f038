// Reads the traced process's memory from inside it, and never faults.
//
// Memory can be unmapped or protected between any check and a read. So only the top of the stack
// is read in place. All else is copied: by the stub while it has a permit, and else by the kernel.
#pragma once

#include "stub/injected/permits.h"

// They are all from one page. The size is 0 if there are none.
struct bytes {
	const char *start;
	__u64 size;
};

struct bytes find_bytes(__u64 address);

static __always_inline struct kept_constants *constants_for(__u64 address)
{
	return &slot->constants[address / KEPT_SIZE % KEPT_COUNT];
}

static __always_inline struct bytes kept_bytes_at(__u64 address)
{
	return (struct bytes){ constants_for(address)->bytes + address % KEPT_SIZE,
			       KEPT_SIZE - address % KEPT_SIZE };
}

// Some of the bytes from this address on. They are valid until the next call.
static __always_inline struct bytes bytes_at(__u64 address)
{
	const struct kept_constants *kept = constants_for(address);

	return address - kept->address < KEPT_SIZE && is_recent(kept->permitted_at)
		       ? kept_bytes_at(address)
		       : find_bytes(address);
}
