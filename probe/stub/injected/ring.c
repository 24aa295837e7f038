#include "stub/injected/ring.h"

// The lowest free one, so that few pages are ever touched; or 0.
static __u32 take_chunk(void)
{
	struct chunk_pool *pool = &window.pool;

	if (chunk_backlog() >= settings.ring_size)
		return 0;
	for (__u32 word = 0; word < CHUNKS_MAX / 64; word++) {
		for (__u64 seen; ~(seen = READ_ONCE(pool->is_taken[word]));) {
			__u32 chunk = 64 * word + __builtin_ctzll(~seen);

			if (chunk >= window.layout.chunk_count)
				return 0;
			if (__sync_bool_compare_and_swap(&pool->is_taken[word], seen,
							 seen | (seen + 1))) {
				__sync_fetch_and_add(&pool->taken_count, 1);
				return chunk;
			}
		}
	}
	return 0;
}

static __u32 next_chunk(__u32 chunk)
{
	return window.pool.next[chunk % CHUNKS_MAX];
}

// Links `count` more chunks to this one, or else none.
static bool extend_chain(__u32 first, __u32 count)
{
	__u32 last = first, linked = 0;

	for (; linked < count; linked++)
		if (!(last = window.pool.next[last % CHUNKS_MAX] = take_chunk()))
			break;
	if (linked == count)
		return true;
	for (__u32 chunk = next_chunk(first), next; linked--; chunk = next) {
		next = next_chunk(chunk);
		__sync_fetch_and_sub(&window.pool.taken_count, 1);
		__sync_fetch_and_and(&window.pool.is_taken[chunk % CHUNKS_MAX / 64],
				     ~(1ULL << chunk % 64));
	}
	return false;
}

// A uprobe's trap slows a flood of hits enough for the reader to keep up. So that no more is lost
// here, a thread that is far ahead of the reader waits, for about as long as those traps would
// take.
static void wait_for_reader(void)
{
	enum { NS_FOR_EACH_RECORD = 1000, RECORDS_MAX = CHUNK_SIZE / ENTRY_ROOM(1) };
	__u64 patience = at_most(slot->records_in_chunk + 1, RECORDS_MAX) * NS_FOR_EACH_RECORD,
	      start;

	slot->records_in_chunk = 0;
	if (chunk_backlog() < settings.ring_size / 4 || chunk_backlog() >= settings.ring_size)
		return;
	for (start = monotonic_ns(); start && monotonic_ns() - start < patience &&
				     chunk_backlog() >= settings.ring_size / 4;)
		__builtin_ia32_pause();
}

// `bytes` is NULL for padding.
static void write_stream(const char *bytes, __u32 size)
{
	for (__u32 done = 0, piece; done < size; done += piece) {
		__u32 position = slot->position, left = CHUNK_SIZE - position % CHUNK_SIZE;

		piece = at_most(size - done, left);
		if (bytes)
			copy_memory(at_position(position), piece, bytes + done);
		slot->position = piece < left ? position + piece
					      : next_chunk(position / CHUNK_SIZE) * CHUNK_SIZE;
	}
}

bool append_across_chunks(const void *record, __u32 size)
{
	struct ring_entry entry = entry_for(ENTRY_RECORD, size);
	__u32 room = ENTRY_ROOM(size);

	wait_for_reader();
	if (!extend_chain(slot->position / CHUNK_SIZE,
			  (slot->position % CHUNK_SIZE + room) / CHUNK_SIZE))
		return false;
	fetch_for_writing(next_chunk(slot->position / CHUNK_SIZE) * CHUNK_SIZE, AHEAD + CACHE_LINE);
	write_stream((const char *)&entry, sizeof entry);
	write_stream(record, size);
	write_stream(NULL, room - sizeof entry - size);
	return true;
}

static void *start_of_record(__u32 entry_position)
{
	__u32 position = entry_position + sizeof(struct ring_entry);

	return at_position(position % CHUNK_SIZE
				   ? position
				   : next_chunk(entry_position / CHUNK_SIZE) * CHUNK_SIZE);
}

struct dispute *reserve_dispute(void)
{
	__u32 position = slot->position;

	_Static_assert(sizeof(struct dispute) <= sizeof(struct ring_entry), "it is in one chunk");
	if (!append_to_ring(&(struct dispute){ 0 }, sizeof(struct dispute)))
		return NULL;
	slot->reserved = at_position(position);
	return start_of_record(position);
}
