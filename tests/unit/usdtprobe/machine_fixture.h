// Runs the real step machine on plans from plan_add, with made-up registers, memory and clock.
#pragma once

#include "backend/native.h"

// A question, with its expressions as they would be typed. A limit of 0 stands for the default.
struct ask {
	enum question_kind kind;
	const char *probe, *end; // "hit" if NULL; for latency, "begin" and "end"
	const char *filter, *fields, *value, *key;
	const char *spans, *breakdown, *during, *more_sums;
	const char *providers; // the text of a --sig file, for the spans that it declares
	uint32_t string_max, keys_max;
	uint64_t limit, over_ns;
	uint64_t seed; // for the hashes; odd
	bool has_over, has_stack, is_flow, is_recorded;
};

enum { MACHINE_PAGES = 320, MACHINE_RING_SIZE = 1 << 20 };
// Where the made-up memory starts. Nothing is mapped around it.
#define MACHINE_MEMORY 0x10000000ULL

enum page_state { PAGE_PRESENT, PAGE_SWAPPED_OUT, PAGE_UNMAPPED };

struct machine {
	// Tests may change these between hits.
	struct native_hit hit;
	enum page_state pages[MACHINE_PAGES];
	uint64_t next_address; // that machine_put uses
	bool shows_extras;
	struct backend *other_backend; // is read in place of the machine's own; or NULL

	struct machine_parts *parts;
};

// NULL if an expression does not parse; diag_captured gives the reason.
struct machine *machine_new(const struct ask *asks, size_t count);
#define MACHINE(...) \
	machine_new((struct ask[]){ __VA_ARGS__ }, LENGTH(((struct ask[]){ __VA_ARGS__ })))
void machine_free(struct machine *machine);

// These return the site's number for machine_fire, or a negative errno. The first puts argument i
// in register i. If `declarations` is NULL, there are two undeclared arguments.
int machine_site(struct machine *machine, const char *name, const char *declarations);
int machine_add_site(struct machine *machine, struct site *site);

// These copy into the made-up memory, and return the address.
uint64_t machine_put(struct machine *machine, const void *bytes, size_t size);
uint64_t machine_string(struct machine *machine, const char *text);

// The values go into the first registers.
void machine_fire(struct machine *machine, int site, const uint64_t *values, size_t count);
#define FIRE(machine, site, ...)                                 \
	machine_fire(machine, site, (uint64_t[]){ __VA_ARGS__ }, \
		     LENGTH(((uint64_t[]){ __VA_ARGS__ })))

// Reads the ring, which nothing else empties until an interval ends.
void machine_drain(struct machine *machine);
// Ends an interval, after which these two give each question's results.
void machine_end_interval(struct machine *machine);
// Has a line for each hit, span or row of that interval:
//   7 "text" "cut"... ? 0x1000      its values, of which ? is unknown
//   "key" = 5                       a span and its duration
//   "key": 3 sum=12 1..8            a row, with its sum and its range if it has them
// A stack shows as stack=BYTES. With `shows_extras`, each extra that is not 0 follows, as nested=,
// depth=, runnable=, sleeping=, part0= and count0=; or for a count as sum1=.
const char *machine_answer(const struct machine *machine, size_t question);
// Since the start. It checks that every hit has exactly one outcome.
struct totals machine_totals(const struct machine *machine, size_t question);
struct backend *machine_backend(const struct machine *machine);
const struct plan *machine_plan(const struct machine *machine);

// For tests that need one machine at a time. Their suite has machine_stop as its .fini.
extern struct machine *tested;
void machine_stop(void);
// Starts it with these questions, and gives its site "hit".
#define START(declarations, ...) \
	(machine_stop(), machine_site(tested = MACHINE(__VA_ARGS__), "hit", declarations))
// Ends an interval, and checks the first question's answer.
#define EXPECT_ANSWER(lines)                                        \
	do {                                                        \
		machine_end_interval(tested);                       \
		cr_expect_str_eq(machine_answer(tested, 0), lines); \
	} while (0)
size_t occurrences(const char *part, const char *text);
