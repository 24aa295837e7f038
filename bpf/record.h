// What the handler hands to user space: records in the ring, and rows in a table.
#pragma once

#include "bpf/registers.h"

#include <linux/types.h>

enum { FIELDS_MAX = 32, COMM_SIZE = 16, STACK_BYTES_MAX = 32 * 1024 };

// After this header come, each aligned to 8 bytes:
//   the schema's fields: a __u64 for a number; a record_text and its bytes for a text
//   with --stack, a record_stack and its bytes
//   if the question has a value (a duration, a sample, a term), that as a __u64
//   for a summary, a row_key
struct record {
	__u16 schema;
	__u16 rules;	       // for a span of a dispute, those that found it; see pairing.h
	__u32 unknown_numbers; // a bit for each number, in order
	__u64 time_ns;
	__u32 pid, tid;
	union {
		char comm[COMM_SIZE];
		struct {		// in a summary
			__u64 cut_hash; // of the whole of each text that was cut
			__u32 stack_offset;
		};
	};
};

enum text_flag {
	TEXT_CUT = 1,
	TEXT_UNKNOWN = 2,
	TEXT_DOUBTFUL = 4, // a guess found one letter, which may be part of something else
};

struct record_text {
	__u32 length, flags;
};

struct record_stack {
	__u64 registers[MACHINE_REGISTERS];
	__u64 size;
};

#define RECORD_ALIGN(size) (((size) + 7) & ~7ULL)

// A key of any length stands in the table as a seeded 104-bit hash.
struct row_key {
	__u64 hash;
	__u32 more_hash;
	__u8 last_hash, question;
	__s16 bucket; // below 0 for negative values
};

// As the bucket of a record: its hit is in no table, and is for user space to count.
enum { BUCKET_UNCOUNTED = 1 };

// Holds magnitudes, as the bucket gives the sign.
struct row {
	__u64 count, sum_low, sum_high, least, most;
	__u64 is_announced;
};

// The first key to come to each of these places stays there, and is found with no call of the
// kernel's hash table. An empty place is all zero.
enum { FRONT_ROWS = 4096 };

struct front_row {
	union {
		struct row_key key;
		__u64 words[2];
	};
	struct row row;
};

enum { BUCKET_BITS = 5 };

// 32 buckets to each power of two, so that a bucket is at most 1/32 of its values wide.
static inline __attribute__((always_inline)) int bucket_of(__u64 magnitude)
{
	__u64 rest = magnitude >> BUCKET_BITS, shift = 0;

	// Without branches, which would multiply the verifier's work.
	for (int width = 32; width; width /= 2) {
		__u64 high = rest >> width, step = (__u64)((__s64)-high >> 63) & width;

		__asm__("" : "+r"(step));
		rest >>= step;
		shift += step;
	}
	return (int)((shift << BUCKET_BITS) + (magnitude >> shift));
}
