// Writes records to the slot's chain of chunks. Only one word tells the reader of them, so a hit
// that never ends leaves nothing half written.
#pragma once

#include "stub/injected/runtime.h"

static __always_inline void *at_position(__u32 position)
{
	return in_window(window.layout.chunks + position);
}

static __always_inline __u64 chunk_backlog(void)
{
	__u64 freed = READ_ONCE(window.pool.freed_count);

	return (READ_ONCE(window.pool.taken_count) - freed) * CHUNK_SIZE;
}

// Forgets what has not been published.
static __always_inline void rewind_ring(void)
{
	slot->reserved = NULL;
	slot->position =
		slot->published
			?: (window.layout.first_own_chunk + slot->scratch.index) * CHUNK_SIZE;
}

static __always_inline void publish_ring(void)
{
	__atomic_store_n(&slot->published, slot->position, __ATOMIC_RELEASE);
}

static __always_inline struct ring_entry entry_for(enum entry_kind kind, __u32 size)
{
	return (struct ring_entry){ size, kind, 0, window.is_timed ? slot->now : 0 };
}

enum { AHEAD = 1024 };

// The reader's CPU has had these lines last, and the next claim of a slot would wait for them.
static __always_inline void fetch_for_writing(__u32 position, __u32 size)
{
	for (__u32 done = 0; done < size; done += CACHE_LINE)
		__builtin_prefetch(at_position(position + done), true);
}

bool append_across_chunks(const void *record, __u32 size);
// Nothing is published until slot->reserved is NULL again.
struct dispute *reserve_dispute(void);

// Returns NULL if the entry would reach the end of the chunk.
static __always_inline struct ring_entry *start_entry(enum entry_kind kind, __u32 size)
{
	__u32 position = slot->position, room = ENTRY_ROOM(size);
	struct ring_entry *entry = at_position(position);

	if (unlikely(position % CHUNK_SIZE + room >= CHUNK_SIZE))
		return NULL;
	if (position % CHUNK_SIZE + AHEAD + room <= CHUNK_SIZE)
		fetch_for_writing(position + AHEAD, room);
	slot->records_in_chunk++;
	*entry = entry_for(kind, size);
	return entry;
}

static __always_inline void finish_entry(__u32 size)
{
	slot->position += ENTRY_ROOM(size);
	publish_ring();
}

// Fails if there is no room. The size is a multiple of 8.
static __always_inline bool append_to_ring(const void *record, __u32 size)
{
	struct ring_entry *entry = start_entry(ENTRY_RECORD, size);

	if (unlikely(!entry))
		return append_across_chunks(record, size);
	copy_memory(entry + 1, size & ~7U, record);
	slot->position += ENTRY_ROOM(size);
	return true;
}
