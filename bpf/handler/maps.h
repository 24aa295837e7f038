// The handler's maps, and the machine's hooks for them.
#pragma once

#include "bpf/handler/machine.h"
#include "bpf/record_ring.h"

MAP(scratches, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct scratch), BPF_F_MMAPABLE);
MAP(counters, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct counters), BPF_F_MMAPABLE);
MAP(records, BPF_MAP_TYPE_ARRAY, 4, 8, 0);
MAP(table_0, BPF_MAP_TYPE_HASH, sizeof(struct row_key), sizeof(struct row), BPF_F_NO_PREALLOC);
MAP(table_1, BPF_MAP_TYPE_HASH, sizeof(struct row_key), sizeof(struct row), BPF_F_NO_PREALLOC);
MAP(front_rows, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct front_row), BPF_F_MMAPABLE); // of both tables
// STARTs that never end are the least recently used, and so make way by themselves.
MAP(spans, BPF_MAP_TYPE_LRU_HASH, sizeof(struct span_key), 8, 0);
// If several questions pair, each has such a map here, so that none evicts another's spans.
MAP(span_maps, BPF_MAP_TYPE_ARRAY_OF_MAPS, 4, 4, 0);

static __always_inline struct counters *counters_at(__u32 index)
{
	return array_item(&counters, index);
}

static __always_inline struct front_row *front_row_at(__u32 index)
{
	return array_item(&front_rows, index);
}

static __always_inline void *record_buffer(void)
{
	return array_item(&records, 0);
}

static __always_inline void *table_map(__u32 table)
{
	return table ? (void *)&table_1 : (void *)&table_0;
}

static __always_inline struct row *table_find(__u32 table, const struct row_key *key)
{
	return bpf_map_lookup_elem(table_map(table), key);
}

static __always_inline bool table_add(__u32 table, const struct row_key *key, const struct row *row)
{
	return !bpf_map_update_elem(table_map(table), key, row, BPF_NOEXIST);
}

static __always_inline void *span_map(const struct scratch *scratch)
{
	return IS_SHARED && settings.has_many_span_maps ? array_item(&span_maps, scratch->question)
							: &spans;
}

static __always_inline void *span_find(const struct scratch *scratch, const struct span_key *key)
{
	void *map = span_map(scratch);

	return map ? bpf_map_lookup_elem(map, key) : NULL;
}

static __always_inline void span_store(const struct scratch *scratch, const struct span_key *key,
				       const void *piece)
{
	void *map = span_map(scratch);

	if (map)
		bpf_map_update_elem(map, key, piece, BPF_ANY);
}

static __always_inline bool span_add(const struct scratch *scratch, const struct span_key *key)
{
	// Linux 6.1 takes no value from behind a function's argument, so it is looked up afresh.
	struct scratch *in_map = array_item(&scratches, scratch->index);
	void *map = span_map(scratch);

	return in_map && map && !bpf_map_update_elem(map, key, &in_map->pairing.span, BPF_NOEXIST);
}

static __always_inline bool span_delete(const struct scratch *scratch, const struct span_key *key)
{
	void *map = span_map(scratch);

	return map && !bpf_map_delete_elem(map, key);
}

static __always_inline bool ring_emit(const void *record, __u64 size)
{
	return record_ring_output(record, size);
}

static __always_inline struct dispute *ring_reserve_dispute(void)
{
	return bpf_ringbuf_reserve(&ring, sizeof(struct dispute), 0);
}

static __always_inline void ring_submit_dispute(struct dispute *dispute)
{
	bpf_ringbuf_submit(dispute, BPF_RB_NO_WAKEUP);
	ring_wake_reader(&ring, &control.reader_is_asleep);
}

static __always_inline void ring_discard_dispute(struct dispute *dispute)
{
	bpf_ringbuf_discard(dispute, BPF_RB_NO_WAKEUP);
	ring_wake_reader(&ring, &control.reader_is_asleep);
}

static __always_inline __u64 ring_backlog(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

static __always_inline __u64 ring_consumed(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_CONS_POS);
}

static __always_inline void ring_wake_for_stop(void)
{
	ring_wake_reader(&ring, &(__u32){ true });
}
