// Keeps the N slowest spans.
#pragma once

#include "record/hit.h"

struct slow_span {
	uint64_t duration_ns;
	void *record;
	const struct stack *stack;
};

struct slowest {
	size_t most;
	VEC(struct slow_span) spans; // a heap with the fastest on top
};

// Returns the least duration that can still get in.
uint64_t slowest_offer(struct slowest *slowest, const struct hit *hit, size_t record_size);
// Puts the slowest last, which leaves it a heap.
void slowest_sort(struct slowest *slowest);
void slowest_clear(struct slowest *slowest);
