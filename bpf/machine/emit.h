// Sends records through the ring, which all questions share.
#pragma once

#include "bpf/machine/state.h"

// Several questions get a ring twice as large as any one of them needs. Its first half is open to
// all. Past that, a question may add only half as much as is still free, until the reader has
// passed the place where it began. So one that floods leaves room for the others.
//
// Threads may race here. That only makes a share a little larger or smaller.
SUBPROGRAM int claim_ring_share(struct scratch *scratch, __u32 size)
{
	__u64 backlog = ring_backlog(), consumed = ring_consumed();
	struct ring_share *share;

	if (!scratch)
		return false;
	share = &question_of(scratch)->ring_share;
	if (consumed >= share->start)
		*share = (struct ring_share){ .start = consumed + backlog };
	if (backlog + 2 * share->used > settings.ring_size)
		return false;
	share->used += RING_HEADER_SIZE + size;
	return true;
}

static __always_inline bool may_emit(struct scratch *scratch, __u32 size)
{
	return !IS_SHARED || settings.question_count == 1 ||
	       ring_backlog() < settings.ring_size / 2 || claim_ring_share(scratch, size);
}

static __always_inline struct row_key key_of(const struct scratch *scratch, __s16 bucket)
{
	return (struct row_key){ scratch->hash[0], scratch->hash[1] >> 24, scratch->hash[1] >> 56,
				 scratch->question, bucket };
}

static __always_inline __u32 extra_count(const struct scratch *scratch)
{
	return at_most(question_of(scratch)->extra_count, EXTRAS_MAX);
}

// Ends the record with the value, the extras and the key, where its question has them, and sends
// it.
static __always_inline bool emit_record(const struct work *work, __u64 value, __s16 bucket)
{
	struct scratch *scratch = work->scratch;

	if (plan_needs(scratch, FEATURE_VALUE))
		append_number(work, value);
	if (plan_needs(scratch, FEATURE_EXTRAS)) {
		copy_bytes(record_at(work, scratch->cursor), sizeof scratch->extras,
			   scratch->extras);
		scratch->cursor += extra_count(scratch) * sizeof *scratch->extras;
	}
	if (plan_needs(scratch, FEATURE_KEY)) {
		*(struct row_key *)record_at(work, scratch->cursor) = key_of(scratch, bucket);
		scratch->cursor += sizeof(struct row_key);
	}
	return may_emit(scratch, scratch->cursor) &&
	       ring_emit(work->record, at_most(scratch->cursor, settings.record_room));
}
