// The handler's maps, and access to the record under construction.
//
// Where returns are hardened against speculation, each call costs about 10 ns, so a common hit
// runs inline. The rest is in functions that are not static: those are verified once, on their
// own, and must check their pointers for NULL. Loop state lives in the scratch, where the verifier
// does not follow it.
#pragma once

#include "bpf/base.h"
#include "bpf/ring.h"

MAP(steps, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct step), 0);
MAP(scratches, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct scratch), BPF_F_MMAPABLE);
MAP(counters, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct counters), BPF_F_MMAPABLE);
MAP(records, BPF_MAP_TYPE_ARRAY, 4, 8, 0);
MAP(ring, BPF_MAP_TYPE_RINGBUF, 0, 0, 0);
MAP(table_0, BPF_MAP_TYPE_HASH, sizeof(struct row_key), sizeof(struct row), BPF_F_NO_PREALLOC);
MAP(table_1, BPF_MAP_TYPE_HASH, sizeof(struct row_key), sizeof(struct row), BPF_F_NO_PREALLOC);
MAP(front_rows, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct front_row), BPF_F_MMAPABLE); // of both tables
// STARTs that never end are the least recently used, and so make way by themselves.
MAP(spans, BPF_MAP_TYPE_LRU_HASH, 16, 8, 0);

// The verifier knows this at load, and removes the code that it rules out.
static __always_inline bool any_question_needs(__u32 features)
{
	return settings.features_of_any & features;
}

// Whether the running plan needs one of the features. That is known at load too, unless the
// questions differ.
static __always_inline bool plan_needs(const struct scratch *scratch, __u32 features)
{
	return any_question_needs(features) &&
	       ((settings.features_of_all & features) || (scratch->features & features));
}

static __always_inline struct question_control *question_of(const struct scratch *scratch)
{
	return &control.questions[scratch->question % QUESTIONS_MAX];
}

static __always_inline struct counters *counters_of(const struct scratch *scratch)
{
	return array_item(&counters, scratch->index * settings.question_count + scratch->question);
}

#define COUNT(scratch, member)                                   \
	do {                                                     \
		struct counters *counted = counters_of(scratch); \
		if (counted)                                     \
			counted->member++;                       \
	} while (0)

static __always_inline struct stem *stem_of(const struct scratch *scratch)
{
	return &control.stems[scratch->stem % STEMS_MAX];
}

struct work {
	struct scratch *scratch;
	void *record;
};

static __always_inline bool work_in(struct work *work, struct scratch *scratch)
{
	if (!scratch)
		return false;
	work->scratch = scratch;
	if (!(work->record = array_item(&records, 0)))
		return false;
	work->record += at_most(scratch->index, settings.scratch_count - 1) * settings.record_room;
	return true;
}

// The verifier wants room for the longest text past any such place. The records of all scratches
// share one map value, so that only the last needs that much to spare.
static __always_inline void *record_at(const struct work *work, __u64 offset)
{
	return work->record + at_most(offset, settings.record_room);
}

static __always_inline void append_number(const struct work *work, __u64 value)
{
	*(__u64 *)record_at(work, work->scratch->cursor) = value;
	work->scratch->cursor += sizeof value;
}

static __always_inline bool send_record(const struct work *work)
{
	__u64 size = at_most(work->scratch->cursor, settings.record_room);

	if (bpf_ringbuf_output(&ring, work->record, size, BPF_RB_NO_WAKEUP))
		return false;
	ring_wake_reader(&ring, &control.reader_is_asleep);
	return true;
}
