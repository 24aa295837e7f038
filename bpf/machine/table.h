// Counts a hit in the row of its key.
#pragma once

#include "bpf/machine/emit.h"

enum { EXTREME_TRIES = 1 << 16 };

// Raises a maximum to the value; or, if `flip` is all ones, lowers a minimum. Fails if another
// thread got in between.
static __always_inline bool push_extreme(__u64 *place, __u64 value, __u64 flip)
{
	__u64 seen = *(volatile __u64 *)place;

	return (seen ^ flip) >= (value ^ flip) ||
	       __sync_val_compare_and_swap(place, seen, value) == seen;
}

static __always_inline bool push_extremes(struct row *row, __u64 magnitude)
{
	return push_extreme(&row->least, magnitude, ~0ULL) &&
	       push_extreme(&row->most, magnitude, 0);
}

struct sample {
	struct row *row;
	__u64 magnitude;
};

static long push_again(__u32 round, struct sample *sample)
{
	(void)round;
	return push_extremes(sample->row, sample->magnitude) ? LOOP_DONE : LOOP_ON;
}

SUBPROGRAM int retry_extremes(struct row *row, __u64 magnitude)
{
	if (row && any_question_needs(FEATURE_HISTOGRAM))
		loop(EXTREME_TRIES, push_again, &(struct sample){ row, magnitude });
	return 0;
}

static __always_inline void add_to_row(const struct scratch *scratch, struct row *row,
				       __u64 magnitude)
{
	__sync_fetch_and_add(&row->count, 1);
	if (!plan_needs(scratch, FEATURE_VALUE))
		return;
	if (__sync_fetch_and_add(&row->sum_low, magnitude) > ~magnitude)
		__sync_fetch_and_add(&row->sum_high, 1);
	if (plan_needs(scratch, FEATURE_HISTOGRAM) && !push_extremes(row, magnitude))
		retry_extremes(row, magnitude);
}

// Each question has its own share of the table, so that one with many keys leaves the others room.
static __always_inline struct row *find_row(const struct scratch *scratch, __u32 table,
					    const struct row_key *key)
{
	struct row *row = table_find(table, key);
	struct question_control *question = question_of(scratch);

	if (row || question->row_counts[table] >= question->rows_max)
		return row;
	if (table_add(table, key, &(struct row){ .least = ~0ULL }))
		__sync_fetch_and_add(&question->row_counts[table], 1);
	return table_find(table, key);
}

// A key may end up both here and in the table, while its place is being taken. The two rows add up.
static __always_inline struct row *find_front_row(const struct scratch *scratch, __s16 bucket,
						  __u32 table)
{
	__u64 first = scratch->hash[0], second = scratch->hash[1] >> 24 |
						 (__u64)scratch->question << 40 |
						 (__u64)(__u16)bucket << 48;
	struct front_row *front = front_row_at(table * FRONT_ROWS + (first + bucket) % FRONT_ROWS);

	if (!front || !first)
		return NULL;
	if (!front->words[0] && !__sync_val_compare_and_swap(&front->words[0], 0, first)) {
		front->row.least = ~0ULL;
		__sync_lock_test_and_set(&front->words[1], second);
	}
	return front->words[0] == first && front->words[1] == second ? &front->row : NULL;
}

// A histogram has a row for each bucket, and its key need not cross the ring with every one.
static __always_inline bool announce(const struct work *work, __u64 value, __u32 interval)
{
	const __u64 *hash = work->scratch->hash;
	__u64 *announced = &control.announced_keys[hash[1] % ANNOUNCED_KEYS];

	if (!plan_needs(work->scratch, FEATURE_HISTOGRAM))
		return emit_record(work, value, 0);
	if (*announced != hash[0] + interval && !emit_record(work, value, 0))
		return false;
	*announced = hash[0] + interval;
	return true;
}

static __always_inline enum outcome count_in_row(const struct work *work, __u64 value,
						 bool is_signed)
{
	__u64 sign = is_signed ? (__u64)((__s64)value >> 63) : 0, magnitude = (value ^ sign) - sign;
	__u64 bucket = plan_needs(work->scratch, FEATURE_HISTOGRAM) ? (__u64)bucket_of(magnitude)
								    : sign & 1;
	struct row_key key = key_of(work->scratch, (bucket ^ sign) - sign);
	__u32 interval = settings.swaps_tables ? *(volatile __u32 *)&control.interval : 0;
	struct row *row = find_front_row(work->scratch, key.bucket, interval % 2);

	if (!row)
		row = interval % 2 ? find_row(work->scratch, 1, &key)
				   : find_row(work->scratch, 0, &key);
	// The table has only the key's hash, so the key itself crosses the ring, once. So does each
	// hit for which the table has no room.
	if (!row)
		return emit_record(work, value, BUCKET_UNCOUNTED) ? OUTCOME_DELIVERED
								  : OUTCOME_RING_FULL;
	if (!row->is_announced) {
		if (!announce(work, value, interval))
			return OUTCOME_RING_FULL;
		row->is_announced = true;
	}
	add_to_row(work->scratch, row, magnitude);
	return OUTCOME_DELIVERED;
}
