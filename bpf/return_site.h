// How the handler asks for a return address to be armed; see machine/tail_calls.h.
#pragma once

#include <linux/types.h>

// A return address, the same in all processes that map its file alike.
struct return_site_key {
	__u64 inode;	   // the kernel's address of it
	__u64 page_offset; // of the mapping
	__u32 distance;	   // from the mapping's start
	__u32 pid;	   // or 0 if the entry is for all processes
};

// The value under a key. A greater one is the time until which threads wait for an answer.
enum { RETURN_SITE_UNASKED, RETURN_SITE_ARMED, RETURN_SITE_REFUSED };

// After a wait in vain, this key has the time until which no thread waits again.
#define RETURN_SITE_PAUSE (&(struct return_site_key){ 0 })
#define PAUSE_UNTIL_ANSWERED (~0ULL)

struct return_site_request {
	struct return_site_key key;
	__u64 address;
	__u32 tid;
};
