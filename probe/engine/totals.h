#pragma once

#include "bpf/control.h"

#include <stdint.h>

// Every hit has exactly one fate, so the hits are the sum of the fates.
struct totals {
	uint64_t fates[FATE_COUNT];
	uint64_t unwritten; // delivered by the kernel, but refused by the output
	uint64_t unmatched_starts, unmatched_ends;
	const struct gaps *gaps; // or NULL
};

static inline uint64_t totals_hits(const struct totals *totals)
{
	uint64_t hits = totals->unwritten;

	for (int fate = 0; fate < FATE_COUNT; fate++)
		hits += totals->fates[fate];
	return hits;
}

static inline uint64_t totals_lost(const struct totals *totals)
{
	return totals_hits(totals) - totals->fates[FATE_DELIVERED] - totals->fates[FATE_FILTERED];
}
