// The handler's maps, and access to the record under construction.
//
// Where returns are hardened against speculation, each call costs about 10 ns, so a common hit
// runs inline. The rest is in functions that are not static: those are verified once, on their
// own, and must check their pointers for NULL. Loop state lives in the slot, where the verifier
// does not follow it.
#pragma once

#include "bpf/base.h"
#include "bpf/ring.h"

MAP(steps, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct step), 0);
MAP(slots, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct slot), BPF_F_MMAPABLE);
MAP(records, BPF_MAP_TYPE_ARRAY, 4, 8, 0);
MAP(ring, BPF_MAP_TYPE_RINGBUF, 0, 0, 0);
MAP(table_0, BPF_MAP_TYPE_HASH, sizeof(struct row_key), sizeof(struct row), BPF_F_NO_PREALLOC);
MAP(table_1, BPF_MAP_TYPE_HASH, sizeof(struct row_key), sizeof(struct row), BPF_F_NO_PREALLOC);
MAP(front_rows, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct front_row), BPF_F_MMAPABLE); // of both tables
// STARTs that never end are the least recently used, and so make way by themselves.
MAP(spans, BPF_MAP_TYPE_LRU_HASH, 16, 8, 0);

static __always_inline bool pairs_in_thread(void)
{
	return settings.pairs && !settings.pairs_by_key;
}

static __always_inline struct stem *stem_of(const struct slot *slot)
{
	return &control.stems[slot->stem % STEMS_MAX];
}

struct work {
	struct slot *slot;
	void *record;
};

static __always_inline bool work_in(struct work *work, struct slot *slot)
{
	if (!slot)
		return false;
	work->slot = slot;
	if (!(work->record = array_item(&records, 0)))
		return false;
	work->record += at_most(slot->index, settings.slot_count - 1) * settings.record_room;
	return true;
}

// The verifier wants room for the longest text past any such place. The records of all slots share
// one map value, so that only the last needs that much to spare.
static __always_inline void *record_at(const struct work *work, __u64 offset)
{
	return work->record + at_most(offset, settings.record_room);
}

static __always_inline void append_number(const struct work *work, __u64 value)
{
	*(__u64 *)record_at(work, work->slot->cursor) = value;
	work->slot->cursor += sizeof value;
}

static __always_inline bool send_record(const struct work *work)
{
	__u64 size = at_most(work->slot->cursor, settings.record_room);

	if (bpf_ringbuf_output(&ring, work->record, size, BPF_RB_NO_WAKEUP))
		return false;
	ring_wake_reader(&ring, &control.reader_is_asleep);
	return true;
}
