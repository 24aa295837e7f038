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

static __always_inline void add_to_shared_row(const struct scratch *scratch, struct row *row,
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

static __always_inline void add_to_own_row(const struct scratch *scratch, struct row *row,
					   __u64 magnitude)
{
	row->count++;
	if (!plan_needs(scratch, FEATURE_VALUE))
		return;
	if ((row->sum_low += magnitude) < magnitude)
		row->sum_high++;
	if (!plan_needs(scratch, FEATURE_HISTOGRAM))
		return;
	if (magnitude < row->least)
		row->least = magnitude;
	if (magnitude > row->most)
		row->most = magnitude;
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

// A key may have a row in front of each scratch, and one in the table. User space adds them up.
static __always_inline struct row *find_front_row(const struct scratch *scratch, __s16 bucket,
						  __u32 table)
{
	__u64 first = scratch->hash[0], second = scratch->hash[1] >> 24 |
						 (__u64)(IS_SHARED ? scratch->question : 0) << 40 |
						 (__u64)(__u16)bucket << 48;
	// The upper bits of a product depend on all of its factors' bits.
	__u32 place = ((first >> 40) + bucket) & (settings.front_rows - 1);
	struct front_row *front;

	if (scratch->index >= settings.front_count || !first)
		return NULL;
	front = front_row_at((table * settings.front_count + scratch->index) * settings.front_rows +
			     place);
	if (!front)
		return NULL;
	if (front->words[0])
		return front->words[0] == first && front->words[1] == second ? &front->row : NULL;
	front->words[0] = first;
	front->words[1] = second;
	front->row.least = ~0ULL;
	return &front->row;
}

// Sends the record, so that user space learns its key; without a row, it is counted there too.
SUBPROGRAM int announce(struct scratch *scratch, __u64 value, __u32 interval, int has_row)
{
	struct work work;
	__u64 *announced, stamp;

	if (!any_question_needs(FEATURE_KEY) || !work_in(&work, scratch))
		return false;
	// A key has a row for each bucket and CPU, and need not cross the ring with every one.
	announced = &control.announced_keys[(scratch->hash[0] >> 32) % ANNOUNCED_KEYS];
	stamp = scratch->hash[0] + interval;
	if (has_row && *announced == stamp)
		return true;
	if (!emit_record(&work, value, has_row ? 0 : BUCKET_UNCOUNTED))
		return false;
	if (has_row)
		*announced = stamp;
	return true;
}

struct found_row {
	struct row *row; // NULL if the table is full
	bool is_own;
};

static __always_inline struct found_row find_any_row(const struct scratch *scratch, __s16 bucket,
						     __u32 interval)
{
	struct row *own = find_front_row(scratch, bucket, interval % 2);
	struct row_key key;

	if (own)
		return (struct found_row){ own, true };
	key = key_of(scratch, bucket);
	return (struct found_row){ interval % 2 ? find_row(scratch, 1, &key)
						: find_row(scratch, 0, &key),
				   false };
}

static __always_inline void add_to_row(const struct scratch *scratch, struct found_row found,
				       __u64 magnitude)
{
	if (found.is_own)
		add_to_own_row(scratch, found.row, magnitude);
	else
		add_to_shared_row(scratch, found.row, magnitude);
}

// Returns whether the extra has a row. It is only counted there with `adds`.
SUBPROGRAM int count_extra(struct scratch *scratch, __u32 index, __u32 interval, int adds)
{
	struct found_row found;
	__u64 value, sign;

	if (!any_question_needs(FEATURE_EXTRAS) || !any_question_needs(FEATURE_KEY) || !scratch)
		return false;
	value = scratch->extras[at_most(index, EXTRAS_MAX - 1)];
	sign = (__u64)((__s64)value >> 63) & mask_if(scratch->signed_extras >> (index & 31) & 1);
	found = find_any_row(scratch, ((BUCKET_FIRST_EXTRA + index) ^ sign) - sign, interval);
	if (found.row && adds)
		add_to_row(scratch, found, (value ^ sign) - sign);
	return found.row != NULL;
}

// Most extras are 0, and need no row.
SUBPROGRAM int count_extras(struct scratch *scratch, __u32 interval, int adds)
{
	if (!any_question_needs(FEATURE_EXTRAS) || !scratch)
		return false;
	NO_UNROLL
	for (__u32 i = 0, count = extra_count(scratch); i < count; i++) {
		begin_turn();
		if (scratch->extras[i] && !count_extra(scratch, i, interval, adds))
			return false;
	}
	return true;
}

// It saves two calls for a plain span.
static __always_inline bool may_have_extras(const struct scratch *scratch)
{
	return plan_needs(scratch, FEATURE_MORE_SUMS | FEATURE_PARTS | FEATURE_CPU) ||
	       (plan_needs(scratch, FEATURE_NESTING) && scratch->extras[EXTRA_NESTED]);
}

static __always_inline enum outcome count_in_row(const struct work *work, __u64 value,
						 bool is_signed)
{
	struct scratch *scratch = work->scratch;
	__u64 sign = is_signed ? (__u64)((__s64)value >> 63) : 0, magnitude = (value ^ sign) - sign;
	__u64 size =
		plan_needs(scratch, FEATURE_HISTOGRAM) ? (__u64)bucket_of(magnitude) : sign & 1;
	__u32 interval = settings.swaps_tables ? *(volatile __u32 *)&control.interval : 0;
	// A hit is counted in the table with all of its extras, or not at all.
	bool has_room = !may_have_extras(scratch) || count_extras(scratch, interval, false);
	struct found_row found = has_room ? find_any_row(scratch, (size ^ sign) - sign, interval)
					  : (struct found_row){ 0 };
	struct row *row = found.row;

	// The table has only the key's hash, so the key itself crosses the ring, once. So does each
	// hit for which the table has no room.
	if (!row || !row->is_announced) {
		if (!announce(scratch, value, interval, row != NULL))
			return OUTCOME_RING_FULL;
		if (!row)
			return OUTCOME_DELIVERED;
		row->is_announced = true;
	}
	add_to_row(scratch, found, magnitude);
	if (may_have_extras(scratch))
		count_extras(scratch, interval, true);
	return OUTCOME_DELIVERED;
}
