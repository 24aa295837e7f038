// The sleeps of all spans in a row, added up by stack and waker.
#pragma once

#include "record/sleeps.h"

// What the rows of a summary share.
struct sleep_room {
	size_t left;	  // for so many more different sleeps
	uint64_t lost_ns; // of those that found no room
};

struct sleep_sums;

// `*sums` starts as NULL, which the other functions take too.
void sleep_sums_add(struct sleep_sums **sums, struct sleep_room *room, struct sleeps sleeps);
// They hold until more are added.
struct sleeps sleep_sums_get(struct sleep_sums *sums);
// Gives back its room, and makes it NULL.
void sleep_sums_free(struct sleep_sums **sums);
