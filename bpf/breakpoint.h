// Recognises a marker by the code that follows it, wherever a program has copied that to.
#pragma once

#include <linux/types.h>

enum { FINGERPRINT_BYTES = 16, FINGERPRINT_PAGE = 4096, FINGERPRINT_FILTER_BITS = 1 << 19 };

#if defined(__x86_64__) || defined(__TARGET_x86_64)
// The instruction pointer has passed int3 when that traps.
enum { BREAKPOINT_SIZE = 1, BREAKPOINT_IP_ADVANCE = 1 };
#define BREAKPOINT_CODE 0xccU
#define DIFFERS_WHEN_ARMED(byte) \
	(((byte) == 0xcc) | ((byte) == 0x90) | ((byte) == 0x0f) | ((byte) == 0x66))
#else
enum { BREAKPOINT_SIZE = 4, BREAKPOINT_IP_ADVANCE = 0 };
#define BREAKPOINT_CODE 0xd42000a0U
#define DIFFERS_WHEN_ARMED(byte)                                                     \
	(((byte) == 0xa0) | ((byte) == 0x20) | ((byte) == 0xd4) | ((byte) == 0x1f) | \
	 ((byte) == 0x03) | ((byte) == 0xd5))
#endif

// How many bytes from the marker on count. The next page may not be in memory.
static inline __attribute__((always_inline)) __u64 fingerprint_size(__u64 address)
{
	__u64 left = FINGERPRINT_PAGE - address % FINGERPRINT_PAGE;

	return left < FINGERPRINT_BYTES ? left : FINGERPRINT_BYTES;
}

// One round of FNV-1a. The result is the same whether or not nearby markers are armed.
static inline __attribute__((always_inline)) __u32 fingerprint_add(__u32 fingerprint, __u8 byte)
{
	return (fingerprint ^ (DIFFERS_WHEN_ARMED(byte) ? 0 : byte)) * 16777619U;
}

#define FINGERPRINT_START 2166136261U
