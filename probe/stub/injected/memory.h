// Reads the traced process's memory from inside it, and never faults.
//
// Another thread can unmap memory between any check and a read. So the kernel copies all but what
// the running code itself stands on: the top of its stack, and the read-only part of its own file.
#pragma once

#include "stub/injected/runtime.h"

// They are all from one page. The size is 0 if there are none.
struct bytes {
	const char *start;
	__u64 size;
};

struct bytes find_bytes(__u64 address);

static __always_inline struct known_page *known_page_for(__u64 page, __u64 ip)
{
	return &slot->pages[(page / TEXT_PAGE + ip) % KNOWN_PAGES];
}

static __always_inline bool is_known_page(__u64 page, __u64 ip)
{
	const struct known_page *known = known_page_for(page, ip);

	return known->address == page && known->ip == ip && known->streak == slot->thread.streak;
}

static __always_inline struct bytes rest_of_page(__u64 address)
{
	return (struct bytes){ (const char *)address, TEXT_PAGE - address % TEXT_PAGE };
}

// Some of the bytes from this address on. They are valid until the next call.
static __always_inline struct bytes bytes_at(__u64 address)
{
	return is_known_page(address - address % TEXT_PAGE, slot->scratch.registers[MACHINE_IP])
		       ? rest_of_page(address)
		       : find_bytes(address);
}
