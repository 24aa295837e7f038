// The step machine's working memory for one hit, and the open spans that it stores between hits.
#pragma once

#include "bpf/control.h"

// Whether a span is that of a function, and pairs by its frame.
enum call_kind { CALL_NONE, CALL_NATIVE, CALL_IN_GOROUTINE };

// The call of a function that a plan is about; see calls.h.
struct function_call {
	__u64 frame;
	__u32 return_address; // its low half
	// These stand for the tid and the thread's start, as a goroutine moves between threads.
	__u32 owner;
	__u64 owner_start;
	__u32 tag, flags; // see enum frame_flag
};

// The next two are stored among the open spans; see tail_calls.h.
struct remembered_call {
	__u32 level, has_return_site;
};

struct deferred_call {
	__u64 ip, purpose;
	__u32 plan_index, next_step, return_address;
	__u16 level, own_level; // its place on the frame's stack, and the one in its tag
};

// Where to go on once a deferred plan has run.
struct return_site {
	__u64 ip; // 0 unless one is running
	__u32 plan_index;
};

// Where in its thread a START or an END fired, as the rules of pairing.h see it.
struct span_place {
	__u64 marks[MARKS]; // its first arguments
	__u64 frame;	    // the stack pointer; 0 at a tracepoint
	__u32 site;	    // the low half of the instruction pointer; at a tracepoint, its plan
	__u32 depth;	    // how many STARTs the thread has stored
	__u16 open_rules;   // those that have not given this START an END yet
	__u8 known_marks;   // a bit for each
	union {
		__u8 is_in_doubt;
		__u8 has_seen_inner; // of a single span
		__u8 is_left;	     // of a call; see call_depth.h
	};
	__u8 is_overtaken; // see abandoned.h
	__u8 call_kind;
};

// The running totals of a thread, of which nesting.h tells.
struct nesting {
	__u64 covered_ns; // by spans that have ended, without those within them
	__u64 depth;	  // see EXTRA_DEPTH
};

struct part_total {
	__u64 sum_ns, since_ns;
	__u32 count, open_count;
};

struct off_cpu {
	__u64 runnable_ns, sleeping_ns;
};

// Numbers that one hit has computed for the expressions of a later one.
struct carried_numbers {
	__u64 values[CARRIED_MAX];
	__u8 is_unknown[CARRIED_MAX];
};

enum { SPAN_RECORD_MAX = 168 };

// A START that waits for its END. The rest of its record follows in pieces of the same size.
struct span {
	union {
		__u32 is_claimed; // with --key
		__u32 is_kept;	  // without; see span_store.h
	};
	__u32 size; // of its record; 0 if it was filtered
	__u64 id, outer_id;
	union {
		__u64 hash[2];
		__u64 root_start_ns; // of a thread's totals, whose place is the root's too
	};
	// The record starts in place of the first of these from which on no question needs any.
	struct span_place place;
	struct nesting nesting;
	struct off_cpu off_cpu;
	struct carried_numbers carried;
	struct part_total parts[PARTS_MAX];
	__u8 record[SPAN_RECORD_MAX];
};

enum { SPAN_PIECE_MAX = sizeof(struct span) };
_Static_assert(SPAN_PIECE_MAX <= sizeof(((struct control *)0)->empty_piece), "it can fill a piece");

// No probe has these stems.
enum { STEM_OF_CONTEXT = 1 << 16, STEM_OF_TOTALS, STEM_OF_CALLS, STEM_OF_DEFERRED };

struct span_key {
	__u64 id, piece;
};

// A START that some of the rules, but not all, would give to an END.
struct span_candidate {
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
	__u32 doubtful, filtered, dropped, unsent; // as in struct dispute
	__u32 visits, candidate_count, is_within_limit;
	struct span_candidate candidates[RULE_COUNT]; // none while the rules agree
};

// What became of an attempt to store an open span, or to take one out.
enum span_access { SPAN_CONTENDED, SPAN_MISSING, SPAN_DONE };

// The record as END's own steps have left it, and the steps that are yet to run.
struct end_section {
	__u64 hash[2];
	__u32 cursor, number_count, unknown_numbers;
	__u32 next_step, past_steps;
};

struct pairing {
	struct span_key key; // of the innermost open span of this thread, or of this --key
	__u64 span_count;    // how many this scratch has opened
	__u32 stem, mark_count;
	__u32 access; // an enum span_access
	// Where in the record a stored one is to go, and whether it also stays stored.
	__u32 section_start, keeps_pieces;
	__u32 last_outcome; // of the last START that an END has resumed; or OUTCOME_COUNT
	__u32 was_inside;   // the thread had an open span of this stem before the hit
	__u64 duration_ns;
	struct end_section end;
	struct span_place place;
	struct span span;
	struct span_search search;
};

// Text in the traced process.
struct text_source {
	__u64 address, size;
	__u8 unit_size; // 2 or 4 for wide text; else 0
	__u8 stops_at_nul, is_guess;
};

enum read_status { READ_ON, READ_ENDED, READ_FAILED };

// Reads a text piece by piece.
struct text_reader {
	struct text_source source;
	__u64 taken;	      // how many of the source's bytes are read
	__u32 length, enough; // how many bytes it has put in the record, and how many it is to
	__u32 status;	      // an enum read_status
	__u32 last_unit;      // of wide text
};

enum { SHORT_TEXT_MAX = 32, RECENT_STRINGS = 4 };

// A whole short string that a plan has read. It is valid for the hit that has this use_count.
struct recent_string {
	__u64 address, use_count, length;
	__u64 words[SHORT_TEXT_MAX / 8];
};

// Two texts in the record that are being compared.
struct text_comparison {
	__u32 left, right;
};

// Offsets in the record and in the constants.
struct glob_position {
	__u32 text, pattern;
};

struct glob_match {
	struct glob_position next, end;
	struct glob_position after_star; // zero until a star is passed
};

struct mapped_range {
	__u64 start, size;
};

// See bpf/handler/constants.h.
struct address_space {
	__u64 id, tlb_generation;
};

// What only the kernel's hooks use.
struct kernel_scratch {
	__u32 spare;			// in a CPU's scratch, the spare one that was free last
	__u32 stack_word;		// the offset in the record of the next one to be hashed
	struct mapped_range code, data; // the mappings of each kind that a stack pointed to last
	struct address_space space;	// as the hit found it
	__s64 copied_size;
	__u64 tree_node[32];
};

// A handler can be preempted or sleep, so each hit claims a scratch to work in, not its CPU's.
struct scratch { // NOLINT(clang-analyzer-optin.performance.Padding)
	__u64 is_busy;
	__u64 use_count; // how many hits it has finished
	__u32 index;

	// The hit.
	__u32 pid, tid;
	__u64 thread_start; // tells the thread from earlier ones that had its tid
	__u64 time_ns;	    // 0 until a plan needs it

	// The plan that is running.
	__u32 plan_index, question, features;
	__u32 next_step, outcome;
	__u32 cursor, number_count; // where its record ends, and how many numbers that has
	__u32 mixed_to, has_cut_key;
	__u64 hash[2];
	__u64 registers[REGISTER_COUNT];
	__u8 is_unknown[REGISTER_COUNT];

	struct carried_numbers carried[2]; // from START or before, and from END
	__u64 extras[EXTRAS_MAX];
	__u32 signed_extras, is_extra_unknown; // the first has a bit for each

	struct text_reader reader;
	struct recent_string recent_strings[RECENT_STRINGS];
	struct text_comparison comparison;
	struct glob_match glob;
	__u64 guess_regions[8]; // for some guesses, where a string was last read without harm
	struct pairing pairing;
	struct function_call call;
	struct kernel_scratch kernel;
	struct shaper shaper;
	struct deferred_call resumed;
	struct return_site return_site;
} OWN_CACHE_LINE;
