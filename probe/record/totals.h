// What became of one question's hits.
#pragma once

#include "bpf/control.h"
#include "common/accounts.h"

// The handler counts hits and each kind of loss by themselves, and the report counts what reached
// it. That they add up is therefore a check of the whole way.
struct totals {
	uint64_t hits;
	uint64_t outcomes[OUTCOME_COUNT];
	uint64_t unwritten;  // delivered by the kernel, but refused by the output
	uint64_t cut;	     // delivered by the kernel, but dropped from a tree that was too large
	uint64_t unrecorded; // missing from the recordings that are read
	uint64_t unmatched_starts, unmatched_ends;
	// Of the spans that were delivered, the sleep whose stack did not arrive, or found no room.
	uint64_t unsent_sleep_ns, crowded_sleep_ns;
};

static inline void totals_add(struct totals *sum, const struct totals *more)
{
	sum->hits += more->hits;
	for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
		sum->outcomes[outcome] += more->outcomes[outcome];
	sum->unwritten += more->unwritten;
	sum->cut += more->cut;
	sum->unrecorded += more->unrecorded;
	sum->unmatched_starts += more->unmatched_starts;
	sum->unmatched_ends += more->unmatched_ends;
}

static inline uint64_t totals_lost(const struct totals *totals)
{
	uint64_t lost = totals->unwritten + totals->cut + totals->unrecorded;

	for (int outcome = OUTCOME_FIRST_LOSS; outcome < OUTCOME_COUNT; outcome++)
		lost += totals->outcomes[outcome];
	return lost;
}

static inline struct accounts totals_accounts(const struct totals *totals)
{
	return (struct accounts){ "hits", totals->hits, totals->outcomes[OUTCOME_DELIVERED],
				  totals->outcomes[OUTCOME_FILTERED], totals_lost(totals) };
}
