// Reads a slot's chain of chunks.
#include "stub/record_check.h"

#include <string.h>

// Most records are copied as so many bytes, which takes no loop.
enum { SMALL_ROOM = 128, PREFETCH_BYTES = 1024 };

static uint32_t *position_of(const struct cursor *cursor)
{
	return &cursor->window->slots.items[cursor->slot].position;
}

// Gives the chunk back, and returns the position of the one after it; or 0.
static uint32_t leave_chunk(const struct stubs *stubs, struct window *window, uint32_t chunk)
{
	struct chunk_pool *pool = &window->memory->pool;
	uint32_t next = LOAD(pool->next[chunk]);

	__atomic_fetch_and(&pool->is_taken[chunk / 64], ~(1ULL << chunk % 64), __ATOMIC_RELEASE);
	__atomic_fetch_add(&pool->freed_count, 1, __ATOMIC_RELEASE);
	return next < stubs->layout.chunk_count ? next * CHUNK_SIZE : 0;
}

// Copies an entry with its record to stubs->entry. Returns the position after them, or 0.
static __attribute__((noinline)) uint32_t
copy_any_entry(const struct stubs *stubs, struct window *window, uint32_t position, uint32_t size)
{
	const char *chunks = window_at(window, stubs->layout.chunks);

	if (size > stubs->sizing.settings.record_room)
		return 0;
	for (uint32_t done = 0, piece; done < ENTRY_ROOM(size) && position; done += piece) {
		piece = MIN(ENTRY_ROOM(size) - done, CHUNK_SIZE - position % CHUNK_SIZE);
		memcpy((char *)stubs->entry + done, chunks + position, piece);
		if (!((position += piece) % CHUNK_SIZE))
			position = leave_chunk(stubs, window, position / CHUNK_SIZE - 1);
	}
	return position;
}

static inline uint32_t copy_entry(const struct stubs *stubs, struct window *window,
				  const char *chunks, uint32_t position, uint32_t size)
{
	__builtin_prefetch(chunks + position + PREFETCH_BYTES);
	__builtin_prefetch(chunks + position + PREFETCH_BYTES + SMALL_ROOM / 2);
	if (size > SMALL_ROOM - sizeof(struct ring_entry) ||
	    position % CHUNK_SIZE >= CHUNK_SIZE - SMALL_ROOM)
		return copy_any_entry(stubs, window, position, size);
	memcpy(stubs->entry + 1, chunks + position + sizeof(struct ring_entry),
	       SMALL_ROOM - sizeof(struct ring_entry));
	// The compiler must not read the window again in place of the copy.
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	return position + ENTRY_ROOM(size);
}

static inline struct ring_entry entry_at(const char *chunks, uint32_t position)
{
	const volatile struct ring_entry *entry = (const void *)(chunks + position);

	return (struct ring_entry){ entry->size, entry->is_discarded, entry->time_ns };
}

bool cursor_start(struct cursor *cursor, const struct stubs *stubs, struct window *window,
		  uint32_t slot)
{
	*cursor =
		(struct cursor){ window, slot, .end = LOAD(window->memory->slots[slot].published) };
	if (window->is_damaged || !cursor->end || *position_of(cursor) == cursor->end)
		return false;
	cursor->entry = entry_at(window_at(window, stubs->layout.chunks), *position_of(cursor));
	return true;
}

bool cursor_advance(struct cursor *cursor, struct stubs *stubs, uint64_t until_ns,
		    record_handler *handler, void *context)
{
	struct window *window = cursor->window;
	const char *chunks = window_at(window, stubs->layout.chunks);
	struct ring_entry entry = cursor->entry;
	uint32_t position = *position_of(cursor);

	if (window->is_damaged)
		return false;
	do {
		// A chain may be a circle, so a drain takes no more than the chunks can hold.
		if ((window->unread_bytes -= ENTRY_ROOM(entry.size)) < 0 ||
		    !(position = copy_entry(stubs, window, chunks, position, entry.size)) ||
		    (!entry.is_discarded &&
		     !record_accept(stubs, window, entry.size, entry.time_ns))) {
			window_give_up(window);
			return false;
		}
		if (!entry.is_discarded)
			handler(context, stubs->entry + 1, entry.size);
	} while (position != cursor->end &&
		 (entry = entry_at(chunks, position)).time_ns <= until_ns);
	cursor->entry = entry;
	return (*position_of(cursor) = position) != cursor->end;
}
