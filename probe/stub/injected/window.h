// The memory that the stub works in, as both the stub and the tracer see it.
#pragma once

#include "bpf/scratch.h"
#include "bpf/variants/features.h"

// Stacks and the time off the CPU need the kernel.
enum {
	STUB_FEATURES = FEATURES_OF_HITS & (2 * FEATURE_RECORD - 1),
	STUB_SPAN_FEATURES = FEATURE_PAIR | FEATURE_SPAN_EXTRAS | FEATURE_NESTING | FEATURE_DEPTH |
			     FEATURE_PARTS | FEATURE_TREES | FEATURE_END_SECTION | FEATURE_CARRIED |
			     FEATURE_IN_CONTEXT | FEATURE_SHARED_SITES | FEATURE_SINGLE_SPAN |
			     FEATURE_INNER_PROBE | FEATURE_IS_CONTEXT | FEATURE_IS_PART |
			     FEATURE_CALLS,
	STUB_ALL_FEATURES = STUB_FEATURES | STUB_SPAN_FEATURES | FEATURE_SHAPE | FEATURE_MORE_SUMS,
	STUB_STREAM_FEATURES = STUB_FEATURES & FEATURES_OF_STREAM,
	STUB_TABLE_FEATURES = STUB_FEATURES & FEATURES_OF_TABLE & ~FEATURE_RECORD,
};

// The step machine is compiled several times, as the commonest questions need little of it.
enum stub_variant { VARIANT_SHARED, VARIANT_TABLE, VARIANT_STREAM };

// A patched site steps over the red zone, and calls the stub. This lies STUB_SITE_OFFSET bytes past
// the return address.
struct stub_site {
	__u64 ip;
	__u32 first_step, run_tag;
} __attribute__((packed));

enum { STUB_SITE_OFFSET = 5, RED_ZONE = 128 };

// Where the stub has its syscall instruction, and what that gives once it is forbidden. These are
// macros for the assembler.
#define STUB_CALL_OFFSET 256
#define CALL_IS_FORBIDDEN (-4095)

// All zero in the child of a fork, until the tracer has given that a window of its own.
struct private_page {
	__u32 is_ready;
	__u32 pid, own_pid; // in the tracer's namespace, and in the process's
	__u8 counts_children, has_rdfsbase, has_rdpid;
	__u64 clock_gettime;
};

// Each slot writes its records to a chain of chunks, as one stream of bytes. A position is an
// offset from the first chunk, which is never used.
enum { SLOTS_MAX = 4096, CHUNK_SIZE = 8192, CHUNKS_MAX = 2 * SLOTS_MAX + 64 };

struct chunk_pool {
	OWN_CACHE_LINE __u64 taken_count;
	OWN_CACHE_LINE __u64 freed_count;
	OWN_CACHE_LINE __u64 is_taken[CHUNKS_MAX / 64];
	__u16 next[CHUNKS_MAX];
};

// The last two never cross the end of a chunk; see bare_hit.h.
enum entry_kind {
	ENTRY_RECORD,
	ENTRY_DISCARDED,
	ENTRY_THREAD,	// a struct sent_thread, for the slot's bare hits from here on
	ENTRY_BARE_HIT, // words: the stack pointer, the site's address, and the schema's numbers
};

// Precedes its contents, which are padded to a multiple of this size.
struct ring_entry {
	__u32 size;
	__u16 kind;
	__u16 schema;  // of a bare hit
	__u64 time_ns; // by which the reader puts records in order; 0 if the run has no use for it
};

#define ENTRY_ROOM(size) \
	(((size) + 2 * sizeof(struct ring_entry) - 1) & ~(sizeof(struct ring_entry) - 1))

#define BARE_HIT_SIZE(number_count) ((2 + (number_count)) * sizeof(__u64))

struct sent_thread {
	__u32 pid, tid, uid, cpu;
	char comm[COMM_SIZE];
};

// What the stub remembers of the thread that has used a slot last. Here and below, the time at
// which something was done is the slot.now of that hit, or 0.
struct known_thread {
	__u64 fs_base;	// 0 if the rest is not to be used again
	__u64 asked_at; // for its permit
	__u32 pid, tid, uid;
	__u8 has_ids, has_name, has_uid, is_own_process;
	__u64 name[COMM_SIZE / 8];
	__u32 sent_cpu; // one more than that of its ENTRY_THREAD; 0 if none was sent
};

// How many reads must pass before a permit is asked for again.
struct backoff {
	__u32 reads_owed, doublings;
};

struct known_page {
	__u64 address, permitted_at, permitted_ticks, in_memory_at;
	struct backoff backoff;
};

struct slot_permits {
	__u64 rseq_start, rseq_range; // where the area of the process's only thread is
	__u32 has_rseq;		      // it is at the start
	struct backoff reads, constants;
};

enum { KNOWN_PAGES = 32, COPY_SIZE = 512, KEPT_SIZE = 256, KEPT_COUNT = 8 };

// A copy of some constants of a file, and those that were wanted last in its place.
struct kept_constants {
	__u64 address, permitted_at;
	__u64 wanted, wanted_at, wanted_count;
	char bytes[KEPT_SIZE];
};

// Bytes that were copied for the hit that has this use_count.
struct memory_copy {
	__u64 address, size, use_count;
	char bytes[COPY_SIZE];
};

// The row in which a plan without steps has counted its last hit of an interval.
struct known_row {
	__u32 first_step, interval;
	__u64 offset; // of its count, in the window; 0 for none
};

enum { KNOWN_ROWS = 32 };

// A hit claims a slot by putting the address of its frame in scratch.is_busy.
struct slot {		 // NOLINT(clang-analyzer-optin.performance.Padding)
	__u32 published; // the position up to which records are whole; 0 before the first
	OWN_CACHE_LINE __u32 position;
	__u32 records_in_chunk;
	__u32 has_missed_call;	     // so its hits are lost
	struct ring_entry *reserved; // keeps `published` back while it is not NULL
	__u64 now;		     // nanoseconds if the run is timed, and else CPU ticks
	__u64 unguarded_thread;	     // its %fs base, while it works on spans with signals open
	struct known_thread thread;
	struct scratch scratch;
	struct memory_copy copy;
	struct known_row rows[KNOWN_ROWS];
	struct slot_permits permits;
	struct known_page pages[KNOWN_PAGES];
	struct kept_constants constants[KEPT_COUNT];
};

// Spans are kept in buckets. The first few take a key if they have room, so that a process with few
// open spans touches little memory.
enum { SPAN_WAYS = 16, NEAR_BUCKETS = 64 };

struct span_entry {
	struct span_key key;
	__u64 used_ns;
	__u64 piece[];
};

// After the buckets come SPAN_WAYS entries for each.
struct span_table {
	__u8 has_spilled[NEAR_BUCKETS];
	__u32 tags[][SPAN_WAYS];
};

// Offsets in the window.
struct window_layout {
	__u64 counters, records, rows, touched_groups, chunks;
	__u32 first_own_chunk; // each slot starts with one from here on
	__u32 chunk_count;
	__u32 shared_rows; // in each table; a power of two
	struct {
		__u64 table, far_buckets;
	} spans[QUESTIONS_MAX];
};

// A range of pages in one word, so that it changes at once: the first one, and how many.
enum { RANGE_SIZE_BITS = 28, KNOWN_FILES = 32 };

// Where a file that has patched sites is mapped.
struct known_file {
	__u64 read_only, whole;
};

enum { HOME_BITS = 10 };

struct window_memory { // NOLINT(clang-analyzer-optin.performance.Padding)
	__u32 owner;   // a robust futex, from which the kernel clears the tracer's tid as it dies
	__u32 run_tag;
	__u32 last_slot; // that any hit has claimed
	// How long a permit may be used, in the unit of slot.now and in ticks; 0 without the hook.
	__u64 permit_span, permit_ticks;
	__u8 variant, is_timed, reads_directly;
	__u8 is_withdrawn; // a hit may make no system call, and is counted as lost
	__u8 needs_ids, needs_permits;
	__u8 blocks_signals; // see signals.h
	struct settings run_settings;
	struct window_layout layout;
	struct known_file files[KNOWN_FILES];
	OWN_CACHE_LINE __u16 homes[1 << HOME_BITS]; // the slot that a thread tries first
	struct chunk_pool pool;
	struct control run_control;
	struct slot slots[SLOTS_MAX];
};

// The rows are the front rows of both tables, and then the tables that all slots share. The reader
// looks only at the groups of them that are marked as touched.
enum { GROUP_ROWS = 64 };

static inline __u32 first_shared_row(const struct settings *sizes,
				     const struct window_layout *layout, __u32 table)
{
	return (1 + sizes->swaps_tables) * sizes->front_count * sizes->front_rows +
	       table * layout->shared_rows;
}

static inline __u64 span_entry_size(const struct settings *sizes)
{
	return sizeof(struct span_entry) + sizes->span_piece_size;
}

static inline bool plan_has_spans(const struct plan_header *plan)
{
	return plan->features & STUB_SPAN_FEATURES;
}
