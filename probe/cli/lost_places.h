// Tells before which of the ring's records hits may be missing. The back end only counts those.
#pragma once

#include "backend/backend.h"

enum { LOSS_CHECK_BYTES = 64 << 10 };

// Positions are in bytes that were read from the ring. A zeroed one is ready.
struct lost_places {
	uint64_t position, size; // of what is being read
	uint64_t checked_position, gap_start, gap_end;
	uint64_t lost, lost_to_ring;
};

// Moves on to records that take at least so many bytes. Returns whether a check is due.
static inline bool lost_places_advance(struct lost_places *places, uint64_t size)
{
	places->position += places->size;
	places->size = size;
	return places->position - places->checked_position >= LOSS_CHECK_BYTES;
}

// Returns how many hits were lost since the last check.
uint64_t lost_places_check(struct lost_places *places, const struct backend *backend);

static inline bool lost_places_may_be_here(const struct lost_places *places)
{
	return places->position < places->gap_end &&
	       places->position + places->size > places->gap_start;
}
