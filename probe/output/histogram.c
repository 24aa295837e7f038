#include "output/histogram.h"

#include "bpf/record.h"

#include <string.h>

void histogram_add(histogram *buckets, const struct bucket *addition)
{
	size_t low = 0, high = buckets->count;
	struct bucket *place;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (buckets->items[middle].index < addition->index)
			low = middle + 1;
		else
			high = middle;
	}
	if (low < buckets->count && buckets->items[low].index == addition->index) {
		place = &buckets->items[low];
		place->count += addition->count;
		place->least = MIN(place->least, addition->least);
		place->most = MAX(place->most, addition->most);
		return;
	}
	if (!buckets->capacity) // most keys of a large table have just one
		buckets->items = xcalloc(buckets->capacity = 1, sizeof *place);
	vec_push(buckets, *addition);
	place = &buckets->items[low];
	memmove(place + 1, place, (buckets->count - 1 - low) * sizeof *place);
	*place = *addition;
}

wide_int histogram_percentile(const histogram *buckets, uint64_t count, unsigned percent)
{
	uint64_t rank = MAX(((wide_int)count * percent + 99) / 100, 1);
	const struct bucket *bucket = buckets->items;

	for (; rank > bucket->count; bucket++)
		rank -= bucket->count;
	if (rank == 1 || rank == bucket->count)
		return rank == 1 ? bucket->least : bucket->most;
	return bucket->least + (bucket->most - bucket->least) / 2;
}

// Groups are laid out as buckets are, with fewer bits: exact below 2^bits, then 2^bits an octave.
static wide_int lowest_in(int group, int bits)
{
	int shift = MAX((group >> bits) - 1, 0);

	return (wide_int)(group - (shift << bits)) << shift;
}

int histogram_group(int index, int coarseness)
{
	int bits = BUCKET_BITS - coarseness, shift, group;
	uint64_t value = lowest_in(abs(index), BUCKET_BITS);

	shift = MAX(63 - __builtin_clzll(value | 1) - bits, 0);
	group = (shift << bits) + (int)(value >> shift);
	return index < 0 ? -group : group;
}

void histogram_group_range(int group, int coarseness, wide_int *low, wide_int *high)
{
	wide_int near = lowest_in(abs(group), BUCKET_BITS - coarseness);
	wide_int far = lowest_in(abs(group) + 1, BUCKET_BITS - coarseness) - 1;

	*low = group < 0 ? -far : near;
	*high = group < 0 ? -near : far;
}
