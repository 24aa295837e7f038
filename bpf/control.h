// How user space sets the handler up, steers it and reads its totals.
#pragma once

#include "bpf/record.h"
#include "bpf/scope.h"
#include "bpf/step.h"

enum action { ACTION_STREAM, ACTION_COUNT, ACTION_HISTOGRAM };

enum { SPAN_PIECE_MAX = 208, TEXT_PAGE = 4096, KEY_TAIL_MAX = 1 << 20 };

// Constant from the load on, so the verifier removes what a run does not use.
struct settings {
	__u64 seeds[2]; // odd
	__u64 limit;	// stop after so many; 0 for never
	__u64 over_ns;

	__u32 pid_namespace; // our own one's inode; 0 for the initial one
	__u32 own_pid;
	__u32 string_max;
	__u32 record_room; // no field starts past it
	__u32 slot_count;
	__u32 span_piece_size;
	struct kernel_offsets offsets;
	__u8 scope, action;
	__u8 has_key, has_value, has_stack, has_expressions, guesses, pairs, pairs_by_key,
		keys_by_process;
};

#define OWN_CACHE_LINE __attribute__((aligned(64)))

struct control { // NOLINT(clang-analyzer-optin.performance.Padding)
	__u32 is_stopped;
	__u32 table; // which of the two takes new counts
	struct scope_control scope;
	__u64 shortest_span_ns; // that could still be among the slowest
	OWN_CACHE_LINE __u32 reader_is_asleep;
	OWN_CACHE_LINE __u64 tickets; // toward the limit
	__u64 hits_without_slot;
	OWN_CACHE_LINE __u8 constants[2 * CONSTANTS_SIZE];
};

// What became of a hit.
enum fate {
	FATE_DELIVERED,
	FATE_FILTERED,
	FATE_RING_FULL,
	FATE_TABLE_FULL,
	FATE_VALUE_UNKNOWN,
	FATE_KEY_TOO_LONG,
	FATE_SPAN_DROPPED,
	FATE_NO_SLOT,
	FATE_COUNT,
	FATE_PAST_LIMIT = FATE_COUNT, // not a hit
};

// A START that waits for its END. The rest of its record follows in pieces of the same size.
struct span {
	__u32 is_claimed;
	__u32 size; // of its record; 0 if it was filtered
	__u64 id, outer_id;
	__u64 hash[2];
	__u8 record[SPAN_PIECE_MAX - 40];
};

// A handler can be preempted or sleep, so each hit claims a slot to work in, not its CPU's.
struct slot {
	__u64 is_busy;
	__u64 fates[FATE_COUNT];
	__u64 starts, pairs, unmatched_ends;
	__u64 runs;

	__u32 index, next_step, cursor, numbers;
	__u32 pid, tid, fate;
	__u32 at, other_at, retry_at, retry_other_at; // for loops over texts
	__u64 hash[2], pair[2];
	__u64 tail_address, tail_length; // of a key that was cut; a string's length is 0
	__u64 registers[REGISTER_COUNT];
	__u8 is_unknown[REGISTER_COUNT];
	struct span span;
} OWN_CACHE_LINE;
