// Recognises an armed instruction by the code that follows it, wherever a program has copied that
// to.
#pragma once

#include <linux/types.h>

enum { FINGERPRINT_BYTES = 16, FINGERPRINT_PAGE = 4096, FINGERPRINT_FILTER_BITS = 1 << 19 };

#if defined(__x86_64__) || defined(__TARGET_x86_64)
// The instruction pointer has passed int3 when that traps.
enum { BREAKPOINT_SIZE = 1, BREAKPOINT_IP_ADVANCE = 1 };
#define BREAKPOINT_CODE 0xccU
typedef __u8 code_unit;
#else
enum { BREAKPOINT_SIZE = 4, BREAKPOINT_IP_ADVANCE = 0 };
#define BREAKPOINT_CODE 0xd42000a0U
typedef __u32 code_unit;
#endif

enum { FINGERPRINT_UNITS = FINGERPRINT_BYTES / BREAKPOINT_SIZE };

// The code from a breakpoint on, with zeros past the end of its page.
struct code_excerpt {
	code_unit units[FINGERPRINT_UNITS];
};

// How many bytes from the breakpoint on count. The next page may not be in memory.
static inline __attribute__((always_inline)) __u64 fingerprint_size(__u64 address)
{
	__u64 left = FINGERPRINT_PAGE - address % FINGERPRINT_PAGE;

	return left < FINGERPRINT_BYTES ? left : FINGERPRINT_BYTES;
}

// One round of FNV-1a. A fingerprint has the units behind the breakpoint, up to any further one. So
// a site has a fingerprint for each place at which that may be.
static inline __attribute__((always_inline)) __u32 fingerprint_add(__u32 fingerprint,
								   code_unit unit)
{
	return (fingerprint ^ unit ^ (__u32)unit >> 16) * 16777619U;
}

#define FINGERPRINT_START 2166136261U
