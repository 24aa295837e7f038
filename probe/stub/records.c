// Reads the slots' chains of chunks, in the order of their entries' times.
#include "common/clock.h"
#include "stub/record_check.h"

#include <string.h>

// Most records are copied as so many bytes, which takes no loop.
enum { SMALL_ROOM = 128, PREFETCH_BYTES = 1024 };

_Static_assert(ENTRY_ROOM(BARE_HIT_SIZE(0)) == BARE_HIT_ROOM_MIN,
	       "the recorder places losses by it");

// A handler may move it.
static struct slot_reader *reader_of(const struct cursor *cursor)
{
	return &cursor->window->slots.items[cursor->slot];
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

	return (struct ring_entry){ entry->size, entry->kind, entry->schema, entry->time_ns };
}

static bool take_thread(struct cursor *cursor, const struct stubs *stubs)
{
	const struct sent_thread *sent = (const void *)(stubs->entry + 1);

	if (cursor->entry.size != sizeof *sent || !stubs->backend.take_bare_hits)
		return false;
	if (!cursor->thread)
		reader_of(cursor)->thread = cursor->thread = xcalloc(1, sizeof *cursor->thread);
	cursor->thread->thread =
		(struct recorded_thread){ .pid = record_checked_pid(stubs, cursor->window,
								    sent->pid),
					  .tid = sent->tid,
					  .uid = sent->uid };
	memcpy(cursor->thread->thread.comm, sent->comm, sizeof sent->comm);
	cursor->thread->cpu = sent->cpu;
	return true;
}

static inline bool is_like(struct ring_entry a, struct ring_entry b)
{
	return a.size == b.size && a.kind == b.kind && a.schema == b.schema;
}

// These two take the cursor's entry, and return the position after it; or 0 if it is not sound.

// It also takes those like it that follow, up to `until_ns`, as they need no checks of their own.
static inline uint32_t take_bare_hits(const struct cursor *cursor, const struct stubs *stubs,
				      uint64_t until_ns, struct bare_hit **next)
{
	struct ring_entry first = cursor->entry, entry = first;
	uint32_t position = cursor->position, room = ENTRY_ROOM(first.size);
	uint32_t last_position = (position | (CHUNK_SIZE - 1)) - room;
	struct bare_hit *hit = *next;

	if (!cursor->thread || !first.size || first.size != LOAD(stubs->bare_sizes[first.schema]) ||
	    position > last_position)
		return 0;
	do {
		__builtin_prefetch(cursor->chunks + position + PREFETCH_BYTES);
		*hit++ = (struct bare_hit){
			.thread = cursor->thread,
			.time_ns = MAX(stubs->start_ns, entry.time_ns),
			.site = first.schema,
			.number_count = (first.size - BARE_HIT_SIZE(0)) / sizeof(uint64_t),
			.words = (const void *)(cursor->chunks + position + sizeof entry),
		};
	} while ((position += room) != cursor->end && position <= last_position &&
		 (entry = entry_at(cursor->chunks, position)).time_ns <= until_ns &&
		 is_like(entry, first) && hit < stubs->bare_hits + BARE_HITS_AT_ONCE);
	cursor->window->delivered[0] += hit - *next;
	cursor->window->drained_bytes += position - cursor->position;
	*next = hit;
	return position;
}

static inline uint32_t take_other_entry(struct cursor *cursor, struct stubs *stubs,
					record_handler *handler, void *context)
{
	struct ring_entry entry = cursor->entry;
	uint32_t position =
		copy_entry(stubs, cursor->window, cursor->chunks, cursor->position, entry.size);

	cursor->window->drained_bytes += ENTRY_ROOM(entry.size);
	if (!position || entry.kind == ENTRY_DISCARDED)
		return position;
	if (entry.kind != ENTRY_RECORD)
		return take_thread(cursor, stubs) ? position : 0;
	if (!record_accept(stubs, cursor->window, entry.size, entry.time_ns))
		return 0;
	handler(context, stubs->entry + 1, entry.size);
	return position;
}

// Returns where the next ones are to go.
static inline struct bare_hit *hand_over_bare_hits(struct stubs *stubs, const struct bare_hit *end)
{
	if (end > stubs->bare_hits)
		stubs->backend.take_bare_hits(stubs->backend.recorder, stubs->bare_hits,
					      end - stubs->bare_hits);
	return stubs->bare_hits;
}

// Puts the turn in the place `at` of the heap, or below it.
static inline void sift_down(struct turn *heap, size_t count, size_t at, struct turn turn)
{
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && heap[child + 1].time_ns < heap[child].time_ns;
		if (turn.time_ns <= heap[child].time_ns)
			break;
		heap[at] = heap[child];
	}
	heap[at] = turn;
}

// The first cursor has its turn until an entry of another is due.
static inline uint64_t end_of_turn(const struct turn *heap, size_t count, uint64_t until_ns)
{
	for (size_t child = 1; child < MIN(count, 3); child++)
		until_ns = MIN(until_ns, heap[child].time_ns);
	return until_ns;
}

static uint64_t bytes_in_chunks(const struct stubs *stubs)
{
	return (uint64_t)stubs->layout.chunk_count * CHUNK_SIZE;
}

static void add_cursor(struct stubs *stubs, struct window *window, uint32_t slot)
{
	const struct slot_reader *reader = &window->slots.items[slot];
	struct cursor cursor = { .window = window,
				 .chunks = window_at(window, stubs->layout.chunks),
				 .thread = reader->thread,
				 .slot = slot,
				 .position = reader->position,
				 .end = LOAD(window->memory->slots[slot].published) };

	if (window->is_damaged || !cursor.end || cursor.position == cursor.end)
		return;
	cursor.entry = entry_at(cursor.chunks, cursor.position);
	vec_push(&stubs->cursors, cursor);
}

void cursors_start(struct stubs *stubs)
{
	stubs->cursors.count = stubs->turns.count = 0;
	vec_each(window, &stubs->windows) {
		(*window)->drained_bytes = 0;
		(*window)->last_stem = STEMS_MAX;
		for (uint32_t slot = 0; slot < (*window)->slots.count; slot++)
			add_cursor(stubs, *window, slot);
	}
	vec_each(cursor, &stubs->cursors)
		vec_push(&stubs->turns, (struct turn){ cursor->entry.time_ns, cursor });
	for (size_t i = stubs->turns.count / 2; i--;)
		sift_down(stubs->turns.items, stubs->turns.count, i, stubs->turns.items[i]);
}

uint64_t cursors_next_ns(const struct stubs *stubs)
{
	return stubs->turns.count ? stubs->turns.items->time_ns : NEVER;
}

void cursors_read_until(struct stubs *stubs, uint64_t until_ns, record_handler *handler,
			void *context)
{
	struct bare_hit *bare = stubs->bare_hits;
	struct turn *heap = stubs->turns.items;
	size_t count = stubs->turns.count;

	while (count && heap->time_ns <= until_ns) {
		struct cursor *cursor = heap->cursor;
		struct window *window = cursor->window;
		uint32_t position;

		// A record may give back a chunk that bare hits point to, and a thread changes
		// theirs.
		if (cursor->entry.kind != ENTRY_BARE_HIT ||
		    bare == stubs->bare_hits + BARE_HITS_AT_ONCE)
			bare = hand_over_bare_hits(stubs, bare);
		// A chain may be a circle, so a drain takes no more than the chunks can hold.
		if (window->is_damaged || window->drained_bytes >= bytes_in_chunks(stubs))
			position = 0;
		else if (cursor->entry.kind == ENTRY_BARE_HIT)
			position = take_bare_hits(cursor, stubs, end_of_turn(heap, count, until_ns),
						  &bare);
		else
			position = take_other_entry(cursor, stubs, handler, context);
		cursor->position = position;
		if (position && position != cursor->end) {
			cursor->entry = entry_at(cursor->chunks, position);
			sift_down(heap, count, 0, (struct turn){ cursor->entry.time_ns, cursor });
			continue;
		}
		if (!position)
			window_give_up(window);
		count--;
		sift_down(heap, count, 0, heap[count]);
	}
	stubs->turns.count = count;
	hand_over_bare_hits(stubs, bare);
}

uint64_t cursors_finish(struct stubs *stubs)
{
	uint64_t drained_bytes = 0;

	vec_each(cursor, &stubs->cursors)
		reader_of(cursor)->position = cursor->position;
	vec_each(window, &stubs->windows)
		drained_bytes += (*window)->drained_bytes;
	return drained_bytes;
}
