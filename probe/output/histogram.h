// Values in buckets that are at most 1/32 wide, each with its exact least and most.
#pragma once

#include "common/memory.h"

#include <stdint.h>

// Holds any signed or unsigned 64-bit value, and sums of them.
typedef __int128 wide_int;

struct bucket {
	wide_int least, most;
	uint64_t count;
	int index; // as bucket_of gives it, negated for negative values
};

typedef VEC(struct bucket) histogram; // in order of value

void histogram_add(histogram *buckets, const struct bucket *addition);
// The value below which this share of the `count` values lie, within 1/64.
wide_int histogram_percentile(const histogram *buckets, uint64_t count, unsigned percent);

// Groups of 2^coarseness buckets; at BUCKET_BITS, each is a power of two. Rises with the index.
int histogram_group(int index, int coarseness);
// The least and the most value that can be in the group.
void histogram_group_range(int group, int coarseness, wide_int *low, wide_int *high);
