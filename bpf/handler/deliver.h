// The end of a hit: into the ring, or into a row of the table.
#pragma once

#include "bpf/handler/stack.h"

enum { EXTREME_TRIES = 1 << 16 };

// Whether the place now holds something at least as extreme. `flip` is all ones for a minimum.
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

// For when another thread got in between.
__noinline int insist_on_extremes(struct row *row, __u64 magnitude)
{
	if (row && any_question_needs(FEATURE_HISTOGRAM))
		bpf_loop(EXTREME_TRIES, push_again, &(struct sample){ row, magnitude }, 0);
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
		insist_on_extremes(row, magnitude);
}

static __always_inline struct row *find_row(void *table, const struct row_key *key)
{
	struct row *row = bpf_map_lookup_elem(table, key);

	if (row)
		return row;
	bpf_map_update_elem(table, key, &(struct row){ .least = ~0ULL }, BPF_NOEXIST);
	return bpf_map_lookup_elem(table, key);
}

static __always_inline struct row_key key_of(const struct scratch *scratch, __s16 bucket)
{
	return (struct row_key){ scratch->hash[0], scratch->hash[1] >> 24, scratch->hash[1] >> 56,
				 scratch->question, bucket };
}

// A key may end up both here and in the table, while its place is being taken. The two rows add up.
static __always_inline struct row *find_front_row(const struct scratch *scratch, __s16 bucket,
						  __u32 table)
{
	__u64 first = scratch->hash[0], second = scratch->hash[1] >> 24 |
						 (__u64)scratch->question << 40 |
						 (__u64)(__u16)bucket << 48;
	struct front_row *front =
		array_item(&front_rows, table * FRONT_ROWS + (first + bucket) % FRONT_ROWS);

	if (!front || !first)
		return NULL;
	if (!front->words[0] && !__sync_val_compare_and_swap(&front->words[0], 0, first)) {
		front->row.least = ~0ULL;
		__sync_lock_test_and_set(&front->words[1], second);
	}
	return front->words[0] == first && front->words[1] == second ? &front->row : NULL;
}

static __always_inline bool send_with_tail(const struct work *work, __u64 value, __s16 bucket)
{
	if (plan_needs(work->scratch, FEATURE_VALUE))
		append_number(work, value);
	if (plan_needs(work->scratch, FEATURE_KEY)) {
		*(struct row_key *)record_at(work, work->scratch->cursor) =
			key_of(work->scratch, bucket);
		work->scratch->cursor += sizeof(struct row_key);
	}
	return send_record(work);
}

// A histogram has a row for each bucket, and its key need not cross the ring with every one.
static __always_inline bool announce(const struct work *work, __u64 value, __u32 interval)
{
	const __u64 *hash = work->scratch->hash;
	__u64 *announced = &control.announced_keys[hash[1] % ANNOUNCED_KEYS];

	if (!plan_needs(work->scratch, FEATURE_HISTOGRAM))
		return send_with_tail(work, value, 0);
	if (*announced != hash[0] + interval && !send_with_tail(work, value, 0))
		return false;
	*announced = hash[0] + interval;
	return true;
}

static __always_inline enum outcome tally(const struct work *work, __u64 value, bool is_signed)
{
	__u64 sign = is_signed ? (__u64)((__s64)value >> 63) : 0, magnitude = (value ^ sign) - sign;
	__u64 bucket = plan_needs(work->scratch, FEATURE_HISTOGRAM) ? (__u64)bucket_of(magnitude)
								    : sign & 1;
	struct row_key key = key_of(work->scratch, (bucket ^ sign) - sign);
	__u32 interval = *(volatile __u32 *)&control.interval;
	struct row *row = find_front_row(work->scratch, key.bucket, interval % 2);

	if (!row)
		row = interval % 2 ? find_row(&table_1, &key) : find_row(&table_0, &key);
	// The table has only the key's hash, so the key itself crosses the ring, once. So does each
	// hit for which the table has no room.
	if (!row)
		return send_with_tail(work, value, BUCKET_UNCOUNTED) ? OUTCOME_DELIVERED
								     : OUTCOME_RING_FULL;
	if (!row->is_announced) {
		if (!announce(work, value, interval))
			return OUTCOME_RING_FULL;
		row->is_announced = true;
	}
	add_to_row(work->scratch, row, magnitude);
	return OUTCOME_DELIVERED;
}

// The run stops when the last of its questions reaches its limit.
static __always_inline bool count_toward_limit(const struct scratch *scratch)
{
	struct question_control *question = question_of(scratch);
	__u64 before = __sync_fetch_and_add(&question->limited_count, 1);

	if (before + 1 == question->limit &&
	    __sync_fetch_and_add(&control.finished_count, 1) + 1 == settings.question_count) {
		__u32 must_wake = true;

		control.is_stopped = true;
		ring_wake_reader(&ring, &must_wake);
	}
	return before < question->limit;
}

static __always_inline enum outcome deliver(const struct work *work, __u64 value, bool is_signed)
{
	if (plan_needs(work->scratch, FEATURE_LIMIT) && !count_toward_limit(work->scratch))
		return OUTCOME_PAST_LIMIT;
	if (plan_needs(work->scratch, FEATURE_PAIR) &&
	    value < question_of(work->scratch)->shortest_span_ns)
		return OUTCOME_FILTERED;
	if (plan_needs(work->scratch, FEATURE_KEY) &&
	    (!plan_needs(work->scratch, FEATURE_STACK) || mix_stack_if_behind(work->scratch)))
		return tally(work, value, is_signed);
	return send_with_tail(work, value, BUCKET_UNCOUNTED) ? OUTCOME_DELIVERED
							     : OUTCOME_RING_FULL;
}
