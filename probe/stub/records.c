// Reads a slot's chain of chunks.
#include "stub/state.h"

#include <string.h>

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

// Copies an entry with its record. A chain may be a circle, so a drain takes no more than the
// chunks can hold.
static bool read_entry(const struct cursor *cursor, const struct stubs *stubs, uint32_t room)
{
	enum { AHEAD = 512, PIECE = sizeof(struct ring_entry) };
	struct window *window = cursor->window;
	const char *chunks = window_at(window, stubs->layout.chunks);
	uint32_t position = *position_of(cursor);
	char *to = (char *)stubs->entry;

	if (room > window->unread_bytes)
		return false;
	window->unread_bytes -= room;
	for (uint32_t done = 0; done < room && position; done += PIECE) {
		__builtin_prefetch(chunks + position + AHEAD);
		memcpy(to + done, chunks + position, PIECE);
		if (!((position += PIECE) % CHUNK_SIZE))
			position = leave_chunk(stubs, window, position / CHUNK_SIZE - 1);
	}
	return (*position_of(cursor) = position);
}

// It does not move on, as the entry may be left for a later drain.
static bool peek(struct cursor *cursor, const struct stubs *stubs)
{
	uint32_t position = *position_of(cursor);

	if (cursor->window->is_damaged || position == cursor->end)
		return false;
	memcpy(&cursor->entry, window_at(cursor->window, stubs->layout.chunks + position),
	       sizeof cursor->entry);
	return true;
}

bool cursor_start(struct cursor *cursor, const struct stubs *stubs, struct window *window,
		  uint32_t slot)
{
	*cursor =
		(struct cursor){ window, slot, .end = LOAD(window->memory->slots[slot].published) };
	return cursor->end && peek(cursor, stubs);
}

bool cursor_advance(struct cursor *cursor, struct stubs *stubs, record_handler *handler,
		    void *context)
{
	uint32_t size = cursor->entry.size;

	if (cursor->window->is_damaged || size > stubs->sizing.settings.record_room ||
	    !read_entry(cursor, stubs, ENTRY_ROOM(size)) ||
	    (!cursor->entry.is_discarded &&
	     !record_accept(stubs, cursor->window, &cursor->entry))) {
		window_give_up(cursor->window);
		return false;
	}
	stubs->drained_bytes += ENTRY_ROOM(size);
	if (!cursor->entry.is_discarded)
		handler(context, stubs->entry + 1, size);
	return peek(cursor, stubs);
}
