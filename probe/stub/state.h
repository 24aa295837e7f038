// What the tracer's side of the stub shares. A traced process can write anything to its window at
// any time, so each value there is copied once and then checked, and no offset is taken from it.
#pragma once

#include "recording/hit.h"
#include "stub/injected/window.h"
#include "stub/stub.h"

#include <linux/futex.h>
#include <pthread.h>

// No process has so many hits, and the counts of thousands of windows add up without overflow.
#define COUNT_MAX (1ULL << 48)

// Which sections of a record a schema may stand for.
enum section_kind { SECTION_OWN = 1, SECTION_END = 2, SECTION_OUTER = 4 };

struct slot_reader {
	uint32_t position;	    // of the next entry
	struct bare_thread *thread; // that was sent last; or NULL
	// A hit that does not end, as in a stopped process, is waited for only once.
	bool is_stuck;
	uint64_t stuck_use_count;
	// The rows of each table as they were handed over, if they could not be cleared; or NULL.
	struct front_row *handed_rows[2];
};

struct window {
	struct window_memory *memory;
	pid_t pid;
	uint64_t salt;	 // keeps the hashes of its keys apart from those of other processes
	bool is_removed; // set by the supervisor

	// The supervisor's.
	VEC(uint64_t) site_addresses; // one for each file

	// The reader's.
	VEC(struct slot_reader) slots;
	struct front_row *handed_rows[2]; // of the shared tables
	uint64_t drained_bytes;		  // by the last drain
	pid_t known_child;
	bool is_damaged, is_leaving;
	bool is_emptied;		   // its last records and rows have been handed over
	uint64_t delivered[QUESTIONS_MAX]; // the hits that its records and rows have stood for
	struct totals *final_totals;	   // of each question, once its hits have ended; or NULL
	struct stem *stems;		   // as they were last added to the run's; or NULL
	uint32_t last_stem;		   // that this drain has added; or STEMS_MAX
};

typedef VEC(struct window *) window_list;

// Reads the entries that one slot had published when a drain began.
struct cursor {
	struct window *window;
	const char *chunks;
	struct bare_thread *thread; // that of its slot_reader
	uint32_t slot, position, end;
	struct ring_entry entry; // the next one
};

struct turn {
	uint64_t time_ns;
	struct cursor *cursor;
};

// All records of a schema that has only numbers are alike, so one that is sound vouches for those
// of its size.
struct fixed_layout {
	uint16_t size; // 0 if there is none
	uint16_t question;
};

// For how long the stub may use a permit. All is 0 if the kernel has no hook.
struct permit_times {
	uint64_t ns, ticks;
	bool are_certain; // enough to read memory by
};

enum { BARE_HITS_AT_ONCE = 256 };

struct stubs {
	struct backend backend, *uprobes;
	const struct plan *plan;
	bool follows, has_fine_clock;
	const char *question_obstacles[QUESTIONS_MAX];
	uint32_t run_tag;
	struct permit_times permit_times;
	uint64_t start_ns;
	// Those of every window.
	struct sizing sizing;
	struct window_layout layout;
	size_t window_size;
	// These only grow, and are set before a site that needs them is patched.
	uint8_t *section_kinds; // for each schema
	uint16_t *bare_sizes;	// for each schema, that of its bare hits; or 0
	uint32_t guess_count;

	pthread_mutex_t lock; // for these, and never held while a handler runs
	struct robust_list_head robust_list;
	size_t robust_count;
	window_list added; // that the reader has not taken over yet
	bool has_ended;

	// The reader's.
	window_list windows;
	VEC(struct cursor) cursors;
	VEC(struct turn) turns;		    // a heap of the cursors that have entries left
	struct ring_entry *entry;	    // the private copy of one, and of its record
	struct fixed_layout *fixed_layouts; // for each schema
	uint64_t drained_bytes;		    // by the last drain
	struct bare_hit bare_hits[BARE_HITS_AT_ONCE];
	// The uprobes' records that wait for earlier ones, each after a struct ring_entry.
	struct {
		char *bytes;
		size_t start, end, capacity;
	} queue;
	VEC(struct front_row) left_rows; // by windows that are gone
	struct totals left_totals[QUESTIONS_MAX];
	uint64_t toward_limit[QUESTIONS_MAX]; // the records that have come, even past -n
};

static inline void *window_at(const struct window *window, uint64_t offset)
{
	return (char *)window->memory + offset;
}

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)

// calls.c
// Whatever the plan of the site is.
bool stubs_always_need_ids(const struct stubs *stubs);
bool plan_needs_permits(const struct plan_header *plan);

// permit_times.c
// Also tells the hook.
void permit_times_choose(struct stubs *stubs);

// window.c
// Says so once. Nothing more is read from the window, and what it had counted is reported as lost.
void window_give_up(struct window *window);
// Gives the reader a slot_reader for each slot that has been used.
void window_find_slots(const struct stubs *stubs, struct window *window);
void window_free(struct stubs *stubs, struct window *window);

// records.c
// Begins a drain, of all that the windows have published.
void cursors_start(struct stubs *stubs);
// The time of the next entry, or NEVER.
uint64_t cursors_next_ns(const struct stubs *stubs);
// Hands over the hits up to that time, as long as their windows are sound.
void cursors_read_until(struct stubs *stubs, uint64_t until_ns, record_handler *handler,
			void *context);
// Returns how many bytes the drain has read.
uint64_t cursors_finish(struct stubs *stubs);

// rows.c
// Hands over a table's rows, and clears it.
void window_harvest(struct stubs *stubs, struct window *window, uint32_t table,
		    row_handler *handler, void *context);
struct totals window_totals(const struct stubs *stubs, const struct window *window,
			    size_t question);
// Takes the totals for good. Its records and rows must be read after that.
void window_fix_totals(const struct stubs *stubs, struct window *window);

// merge.c
extern const struct backend_ops stubs_backend_ops;
