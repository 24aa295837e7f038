#pragma once

#include "bpf/control.h"

#include <stdint.h>

// The handler counts hits and each kind of loss by themselves, and the report counts what reached
// it. That they add up is therefore a check of the whole way.
struct totals {
	uint64_t hits;
	uint64_t fates[FATE_COUNT];
	uint64_t unwritten; // delivered by the kernel, but refused by the output
	uint64_t unmatched_starts, unmatched_ends;
	const struct gaps *gaps; // or NULL
};

static inline uint64_t totals_hits(const struct totals *totals)
{
	return totals->hits;
}

static inline uint64_t totals_lost(const struct totals *totals)
{
	uint64_t lost = totals->unwritten;

	for (int fate = FATE_FIRST_LOSS; fate < FATE_COUNT; fate++)
		lost += totals->fates[fate];
	return lost;
}
