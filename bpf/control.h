// How user space sets the handler up, steers it and reads its totals.
#pragma once

#include "bpf/pairing.h"
#include "bpf/record.h"
#include "bpf/scope.h"
#include "bpf/step.h"

enum { TEXT_PAGE = 4096, TEXT_PIECE = 1024, KEY_TAIL_MAX = 1 << 20, STACK_BACKLOG_MAX = 16 << 20 };
enum { GUESSES_MAX = 1 << 16, ENDED_VALUES = 1 << 12, ANNOUNCED_KEYS = 1 << 14 };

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
	__u32 span_head_size, span_piece_size, span_depth_max;
	struct kernel_offsets offsets;
	__u16 features_of_any, features_of_all; // of the questions
	__u8 scope;
};

#define OWN_CACHE_LINE __attribute__((aligned(64)))

struct question_control { // NOLINT(clang-analyzer-optin.performance.Padding)
	__u64 limit;	  // of -n
	__u64 over_ns;
	__u64 shortest_span_ns;		    // that could still be among the slowest
	OWN_CACHE_LINE __u64 limited_count; // hits or spans toward the limit
	__u64 hits_without_scratch;
};

struct control { // NOLINT(clang-analyzer-optin.performance.Padding)
	__u32 is_stopped;
	__u32 interval; // counts from 0; the odd ones use the second table
	struct scope_control scope;
	__u32 finished_count; // of questions that have reached their limits
	OWN_CACHE_LINE __u32 reader_is_asleep;
	struct question_control questions[QUESTIONS_MAX];
	OWN_CACHE_LINE __u8 constants[2 * CONSTANTS_SIZE];
	__u8 guess_types[GUESSES_MAX];
	struct stem stems[STEMS_MAX];
	// Two caches of hashes, where a new one takes the place of an old.
	__u32 ended_values[ENDED_VALUES];
	__u64 announced_keys[ANNOUNCED_KEYS];
};

// What became of a hit.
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
	OUTCOME_COUNT,
	OUTCOME_FIRST_LOSS = OUTCOME_RING_FULL,
};

// Each scratch has these for each question.
struct counters {
	__u64 hits;
	__u64 outcomes[OUTCOME_COUNT];
	__u64 starts, pairs, unmatched_ends;
} OWN_CACHE_LINE;

// Where in its thread a START or an END fired, as the rules of pairing.h see it.
struct span_place {
	__u64 marks[MARKS]; // its first arguments
	__u64 frame;	    // the stack pointer; 0 at a tracepoint
	__u32 depth;	    // how many STARTs the thread has stored
	__u16 open_rules;   // those that have not given this START an END yet
	__u8 known_marks;   // a bit for each
	__u8 is_in_doubt;
};

enum { SPAN_RECORD_MAX = 168 };

// A START that waits for its END. The rest of its record follows in pieces of the same size.
struct span {
	__u32 is_claimed;
	__u32 size; // of its record; 0 if it was filtered
	__u64 id, outer_id;
	__u64 hash[2];
	struct span_place place; // with --key, the record starts here instead
	__u8 record[SPAN_RECORD_MAX];
};

enum { SPAN_PIECE_MAX = sizeof(struct span) };
#define SPAN_HEAD(has_key)                                  \
	((has_key) ? __builtin_offsetof(struct span, place) \
		   : __builtin_offsetof(struct span, record))

struct span_key {
	__u64 id, piece;
};

struct find {
	struct span_key key;
	__u64 rules;
};

// An END's way through the open STARTs of its thread. The masks have a bit for each rule.
struct span_search {
	struct span_key next;
	__u32 rules, wanted; // those in force, and those that have found no START yet
	// Those that found the START that nesting did, one that nesting still had open, and one in
	// the END's frame.
	__u32 with_nesting, overlapping, in_same_frame;
	__u32 visits, find_count, is_within_limit;
	struct dispute dispute;
	struct find finds[RULE_COUNT]; // none while the rules agree
};

struct mapped_range {
	__u64 start, size;
};

// Text in the traced process.
struct text_source {
	__u64 address, size;
	__u8 unit_size; // 2 or 4 for wide text; else 0
	__u8 stops_at_nul, is_guess;
};

// A handler can be preempted or sleep, so each hit claims a scratch to work in, not its CPU's.
struct scratch {
	__u64 is_busy;
	__u64 use_count;

	__u32 plan_index, question, features; // of the plan that is running
	__u32 index, next_step, cursor, numbers;
	__u32 pid, tid, outcome, has_cut_key;
	__u32 at, other_at, retry_at, retry_other_at; // for loops over texts
	__u64 hash[2];
	__u64 registers[REGISTER_COUNT];
	__u8 is_unknown[REGISTER_COUNT];

	struct text_source source;
	__u64 taken, loaded; // how many of the source's bytes are read; a number read from it
	__u32 enough, reading, last_unit;
	__u32 spare; // in a CPU's scratch, the spare one that was free last
	__u64 tree_node[32];
	struct mapped_range code, data; // the mappings of each kind that a stack pointed to last

	__u64 guess_regions[8]; // for some guesses, where a string was last read without harm
	__u64 tracepoint_record;

	__u64 span_count;
	__u64 now_ns, pair[2];
	__u32 stem, mark_count;
	struct span_place place;
	struct span span;
	struct span_search search;
} OWN_CACHE_LINE;
