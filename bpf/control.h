// How a back end sets the step machine up, steers it and reads its totals.
#pragma once

#include "bpf/pairing.h"
#include "bpf/record.h"
#include "bpf/scope.h"
#include "bpf/shape.h"
#include "bpf/step.h"

enum { TEXT_PAGE = 4096, TEXT_PIECE = 1024, KEY_TAIL_MAX = 1 << 20 };
// A power of two, so that an index is bounded without a branch.
enum { STEP_BITS = 17, STEP_SLOTS = 1 << STEP_BITS };
_Static_assert((int)STEPS_MAX <= STEP_SLOTS, "all steps fit");

// In a run without function probes, another instruction may stand for a site's nop. The bits above
// its first step then say how far it is from that, so that the plans still see the nop's address.
enum { STAND_IN_REACH = 1 << (31 - STEP_BITS) };
#define STAND_IN_STEP(first_step, distance) ((first_step) + ((__u32)(distance) << STEP_BITS))
#define STAND_IN_DISTANCE(first_step) ((__s32)(first_step) >> STEP_BITS)

enum { GUESSES_MAX = 1 << 16, ENDED_VALUES = 1 << 12, ANNOUNCED_KEYS = 1 << 14 };

enum { SYSTEM_CALLS_MAX = 1 << 10 };
#define SYSTEM_CALL_COOKIE(is_exit) COOKIE(STEP_SLOTS + (is_exit), 0)

// What the body of a loop returns, as for bpf_loop.
enum { LOOP_ON, LOOP_DONE };

// What user space has made of an undeclared argument. It decides once for a run.
enum guess_type { GUESS_UNDECIDED, GUESS_NUMBER, GUESS_TEXT };

// Constant from the load on, so the verifier removes what a run does not use.
struct settings {
	__u64 seeds[2]; // odd

	__u32 pid_namespace; // our own one's inode; 0 for the initial one
	__u32 own_pid;
	__u32 question_count;
	__u32 string_max;  // the longest of any question
	__u32 record_room; // for each scratch
	__u32 scratch_count;
	__u32 span_head_size, span_piece_size;
	__u32 ring_size;
	// So many of the first scratches have front rows; a power of two of them for each table.
	__u32 front_count, front_rows;
	__u32 return_site_patience_ns;
	struct kernel_offsets offsets;
	__u32 features;	 // that any question needs
	__u8 part_count; // the most of any question
	__u8 scope;
	__u8 is_in_process;
	__u8 preempts_hooks, hooks_get_records; // see probe/common/hook.h
	__u8 swaps_tables;
	__u8 has_many_span_maps; // one for each question that pairs
};

#define OWN_CACHE_LINE __attribute__((aligned(64)))

enum { RING_HEADER_SIZE = 8 };

// How many bytes a question has added to a crowded ring since that was at the position `start`.
struct ring_share {
	__u64 start, used;
};

// What a run has seen of STARTs that come at the site and in the frame of one that is still open.
enum frame_habit {
	HABIT_UNKNOWN,	 // and the values up to the next, which count the nested spans that have
			 // ended
	HABIT_FLAT = 16, // spans have ended, and none of them after such a START
	HABIT_PRESUMED,	 // and a span has been given up on that ground
	HABIT_NESTS,	 // as in an interpreter, or where coroutines overlap
};

struct question_control { // NOLINT(clang-analyzer-optin.performance.Padding)
	__u64 limit;	  // of -n
	__u64 over_ns;
	__u64 shortest_span_ns; // that could still be among the slowest
	__u32 rows_max, span_depth_max, extra_count;
	__u8 frame_habits[2];		    // of its own spans, and of those of --during
	OWN_CACHE_LINE __u64 limited_count; // hits or spans toward the limit
	__u64 hits_without_scratch;
	__u32 row_counts[2]; // in each table
	struct ring_share ring_share;
};

struct control { // NOLINT(clang-analyzer-optin.performance.Padding)
	__u32 is_stopped;
	__u32 interval; // counts from 0; the odd ones use the second table
	struct scope_control scope;
	__u32 finished_count; // of questions that have reached their limits
	OWN_CACHE_LINE __u32 reader_is_asleep;
	struct question_control questions[QUESTIONS_MAX];
	OWN_CACHE_LINE __u8 constants[2 * CONSTANTS_SIZE];
	__u64 empty_piece[72]; // all 0, for a new entry among the spans
	__u8 guess_types[GUESSES_MAX];
	struct stem stems[STEMS_MAX];
	// Two caches of hashes, where a new one takes the place of an old.
	__u64 ended_values[ENDED_VALUES];
	__u64 announced_keys[ANNOUNCED_KEYS];
	struct shape_rules shape_rules;
	// For a hit with SYSTEM_CALL_COOKIE: one more than the first step of each entry and exit.
	__u32 system_call_steps[2][SYSTEM_CALLS_MAX];
	struct step steps[STEP_SLOTS];
};

// What became of a hit, for one question.
enum outcome {
	OUTCOME_DELIVERED,
	OUTCOME_FILTERED,
	OUTCOME_STARTED,    // a START that waits for its END
	OUTCOME_DISPUTED,   // an END that user space pairs
	OUTCOME_PAST_LIMIT, // not a hit
	OUTCOME_RING_FULL,
	OUTCOME_TABLE_FULL,
	OUTCOME_VALUE_UNKNOWN,
	OUTCOME_KEY_TOO_LONG,
	OUTCOME_SPAN_DROPPED,
	OUTCOME_DOUBTFUL,
	OUTCOME_NO_SCRATCH,
	OUTCOME_RETURN_UNSEEN,
	OUTCOME_COUNT,
	OUTCOME_NO_HIT =
		OUTCOME_PAST_LIMIT, // also a trap that only keeps track of a function's call
	OUTCOME_FIRST_LOSS = OUTCOME_RING_FULL,
};

// Each scratch has these for each question.
struct counters {
	__u64 hits;
	__u64 outcomes[OUTCOME_COUNT];
	__u64 starts, pairs, unmatched_ends;
} OWN_CACHE_LINE;
