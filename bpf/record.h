// What the handler hands to user space: records in the ring, and rows in a table.
#pragma once

#include "bpf/registers.h"

#include <linux/types.h>

enum { FIELDS_MAX = 32, COMM_SIZE = 16, STACK_BYTES_MAX = 32 * 1024 };

// After this header come, each aligned to 8 bytes:
//   the schema's fields: a __u64 for a number; a record_text and its bytes for a text
//   for a recording, a record_thread
//   with --stack, a record_stack and its bytes
//   with --during, the header and the fields of the outer span's START
//   if the question has a value (a duration, a sample, a term), that as a __u64
//   its extras, each a __u64
//   for a summary, a row_key
// Where END has fields of its own, its header and those come before all of this.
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

enum { PARTS_MAX = 8, CARRIED_MAX = 8 };

// What a span has beside its duration, in nanoseconds. A count has its further sums there instead.
enum extra {
	EXTRA_NESTED, // the durations of the spans that are directly within it
	// Only in a stream. The low half is how many are around it. Siblings share the high half.
	EXTRA_DEPTH,
	EXTRA_GOROUTINE, // only in a stream; 0 if it belongs to a thread
	EXTRA_RUNNABLE,
	EXTRA_SLEEPING,
	EXTRA_FIRST_PART, // each part has its time and then its count
	EXTRAS_MAX = EXTRA_FIRST_PART + 2 * PARTS_MAX,
};

enum text_flag {
	TEXT_CUT = 1,
	TEXT_UNKNOWN = 2,
	TEXT_DOUBTFUL = 4, // a guess found one letter, which may be part of something else
};

struct record_text {
	__u32 length, flags;
};

// A record has only as much of it as its plan needs.
struct record_thread {
	__u32 uid, cpu;
	__u64 start;			// tells the thread from earlier ones that had its tid
	__u64 stack_pointer, address;	// both 0 at a tracepoint
	__u64 runnable_ns, sleeping_ns; // so far; 0 without --breakdown cpu
	__u64 frame, return_address, goroutine; // at a function; see bpf/machine/calls.h
};

static inline __attribute__((always_inline)) __u32 record_thread_size(int has_cpu_times,
								      int has_call)
{
	return has_call	       ? sizeof(struct record_thread)
	       : has_cpu_times ? __builtin_offsetof(struct record_thread, frame)
			       : __builtin_offsetof(struct record_thread, runnable_ns);
}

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
// From here on, a bucket holds the sum of an extra, and its count means nothing.
enum { BUCKET_FIRST_EXTRA = 4096 };

// Holds magnitudes, as the bucket gives the sign.
struct row {
	__u64 count, sum_low, sum_high, least, most;
	__u64 is_announced;
};

// Each CPU's scratch has an array of these in front of each table. The first key to come to a place
// stays there, and is counted with no call of the kernel's hash table and no atomic operation. An
// empty place is all zero.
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
	// The bits past the first six are shifted out. BPF has no instruction that counts them, and
	// branches would multiply the verifier's work. So they are all set, and then added up.
	__u64 bits = magnitude >> (BUCKET_BITS + 1), shift;

	bits |= bits >> 1;
	bits |= bits >> 2;
	bits |= bits >> 4;
	bits |= bits >> 8;
	bits |= bits >> 16;
	bits |= bits >> 32;
	bits -= bits >> 1 & 0x5555555555555555;
	bits = (bits & 0x3333333333333333) + (bits >> 2 & 0x3333333333333333);
	shift = ((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
	return (int)((shift << BUCKET_BITS) + (magnitude >> shift));
}
