// One hit of a recording, as it is written and as it is read.
#pragma once

#include "recording/site.h"

struct recorded_thread {
	uint32_t pid, tid, uid;
	char comm[COMM_SIZE];
	uint64_t start; // tells it from other threads that have had its tid
	// At its last hit:
	uint64_t stack_pointer, runnable_ns, sleeping_ns;
};

struct recorded_text {
	const char *bytes;
	uint32_t length;
	uint16_t flags; // enum text_flag
	uint16_t index; // among the texts of its block; only a reader sets it
};

// The numbers of these are in the file.
enum hit_flag {
	HIT_FOLLOWS_GAP = 1, // hits may be missing before it, so no open span can be trusted
	HIT_IS_FILTERED = 2, // see has_filtered_starts
	HIT_HAS_UNKNOWNS = 4,
	HIT_HAS_CPU_TIMES = 8,
};

struct recorded_hit {
	uint32_t site, cpu;
	uint64_t time_ns;
	uint64_t address; // of the instruction; it tells apart the sites that are described alike
	const struct recorded_thread *thread;
	uint32_t flags;		  // the first two of enum hit_flag
	uint64_t unknown_numbers; // a bit for each of the site's values
	// One of each for each of the site's values. Only those that the value has mean anything.
	const uint64_t *numbers;
	const struct recorded_text *texts; // for the encoder, NULL if no value has a text
};

// A flood of hits that have only known numbers comes in batches of these, which cost less.
struct bare_hit {
	const struct bare_thread {
		struct recorded_thread thread;
		uint32_t cpu;
	} * thread;
	uint64_t time_ns;
	uint32_t site, number_count;
	// The stack pointer, the address, and the numbers. A traced process may be changing them.
	const volatile uint64_t *words;
};

// The fewest bytes that one has taken on its way here.
enum { BARE_HIT_ROOM_MIN = 32 };

// A hit starts with its site, shifted past these.
enum { HEAD_HAS_THREAD = 1, HEAD_HAS_FLAGS = 2, HEAD_BITS = 2 };
// A text starts with one of these, or with a number from TEXT_FIRST_OTHER on. Less that, an even
// one is twice the index of an earlier text. An odd one has a length, shifted past these bits.
enum { TEXT_IS_UNKNOWN, TEXT_IS_REPEATED, TEXT_FIRST_OTHER };
enum { TEXT_IS_NEW = 1, TEXT_IS_CUT = 2, TEXT_IS_DOUBTFUL = 4, TEXT_BITS = 3 };

// The last number and text of each value of each site. Every block starts from 0 and unknown.
struct last_values {
	VEC(struct site_values) sites;
	uint64_t block_number;
};

struct site_values {
	uint64_t block_number, address;
	uint64_t *numbers;
	struct recorded_text *texts;
};

struct site_values *last_values_reset(struct last_values *last, uint32_t site, size_t value_count);

static inline struct site_values *last_values_of(struct last_values *last, uint32_t site,
						 size_t value_count)
{
	return site < last->sites.count && last->sites.items[site].block_number > last->block_number
		       ? &last->sites.items[site]
		       : last_values_reset(last, site, value_count);
}

void last_values_free(struct last_values *last);
