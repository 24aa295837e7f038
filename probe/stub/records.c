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

// A chain may be a circle, so a drain takes no more than the chunks can hold.
static inline bool read_stream(const struct cursor *cursor, const struct stubs *stubs, void *to,
			       uint32_t size)
{
	enum { AHEAD = 512 };
	struct window *window = cursor->window;
	uint32_t *position = position_of(cursor);

	if (size > window->unread_bytes)
		return false;
	window->unread_bytes -= size;
	for (uint32_t done = 0, piece; done < size; done += piece) {
		const char *from = window_at(window, stubs->layout.chunks + *position);
		uint32_t left = CHUNK_SIZE - *position % CHUNK_SIZE;

		piece = MIN(size - done, left);
		__builtin_prefetch(from + AHEAD);
		memcpy(to + done, from, piece);
		*position = piece < left ? *position + piece
					 : leave_chunk(stubs, window, *position / CHUNK_SIZE);
		if (!*position)
			return false;
	}
	return true;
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
	struct ring_entry again;

	if (cursor->window->is_damaged || size > stubs->sizing.settings.record_room ||
	    !read_stream(cursor, stubs, &again, sizeof again) ||
	    !read_stream(cursor, stubs, stubs->record, ENTRY_ROOM(size) - sizeof again) ||
	    (!cursor->entry.is_discarded &&
	     !record_accept(stubs, cursor->window, &cursor->entry))) {
		window_give_up(cursor->window);
		return false;
	}
	stubs->drained_bytes += ENTRY_ROOM(size);
	if (!cursor->entry.is_discarded)
		handler(context, stubs->record, size);
	return peek(cursor, stubs);
}
