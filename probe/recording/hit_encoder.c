#include "recording/hit_encoder.h"

#include "common/clock.h"

// A block fits the CPU's cache, and little is lost with it.
enum { FULL_HITS = 8192, FULL_SIZE = 128 << 10 };
// Two caches, in which a new entry takes the place of an old one. That is then merely written
// again.
enum { THREAD_SLOTS = 1024, TEXT_SLOT_BITS = 12 };

struct thread_slot {
	struct recorded_thread thread;
	uint32_t index;
	uint64_t block_number;
	const struct bare_thread *bare; // that it has stood for last, in this batch
	uint64_t batch_number;
};

struct text_slot {
	struct recorded_text text;
	uint64_t block_number;
};

struct times {
	char *end;
	uint64_t previous_ns, first_ns, last_ns;
};

struct hit_encoder {
	// The times are apart from the rest, in which they would break up every repetition.
	char time_bytes[VARINT_MAX * FULL_HITS];
	struct times times;
	// Only the pages that are used take memory, and earlier texts never move.
	char *rows, *rows_end;
	struct sink whole;

	uint32_t hit_count, thread_count, text_count, cpu;
	uint64_t batch_number;
	struct thread_slot *thread;
	struct last_values last;
	struct thread_slot threads[THREAD_SLOTS];
	struct text_slot texts[1 << TEXT_SLOT_BITS];
};

static void start_block(struct hit_encoder *encoder)
{
	encoder->times = (struct times){ .end = encoder->time_bytes, .first_ns = NEVER };
	encoder->rows_end = encoder->rows;
	encoder->hit_count = encoder->thread_count = encoder->text_count = 0;
	encoder->thread = NULL;
	encoder->last.block_number++;
}

struct hit_encoder *hit_encoder_new(void)
{
	struct hit_encoder *encoder = xcalloc(1, sizeof *encoder);

	encoder->rows = xreallocarray(NULL, 1, BLOCK_RAW_MAX);
	sink_open_memory(&encoder->whole);
	start_block(encoder);
	return encoder;
}

void hit_encoder_free(struct hit_encoder *encoder)
{
	last_values_free(&encoder->last);
	sink_close(&encoder->whole);
	free(encoder->rows);
	free(encoder);
}

static inline char *put_change(char *out, uint64_t *last, uint64_t value)
{
	uint64_t before = *last;

	*last = value;
	return wire_put_difference(out, value, before);
}

static inline bool is_same_thread(const struct recorded_thread *a, const struct recorded_thread *b)
{
	return a->tid == b->tid && a->pid == b->pid && a->uid == b->uid && a->start == b->start &&
	       !memcmp(a->comm, b->comm, sizeof a->comm);
}

// The index that follows the last one brings a new thread.
static char *put_new_thread(char *out, struct hit_encoder *encoder, struct thread_slot *slot,
			    const struct recorded_thread *thread)
{
	size_t length = strnlen(thread->comm, COMM_SIZE - 1);

	*slot = (struct thread_slot){ .thread = *thread,
				      .index = encoder->thread_count++,
				      .block_number = encoder->last.block_number };
	slot->thread.stack_pointer = slot->thread.runnable_ns = slot->thread.sleeping_ns = 0;
	out = wire_put_varint(out, slot->index);
	out = wire_put_varint(out, thread->pid);
	out = wire_put_varint(out, thread->tid);
	out = wire_put_varint(out, thread->uid);
	out = wire_put_varint(out, thread->start);
	return mempcpy(wire_put_varint(out, length), thread->comm, length);
}

static inline bool has_same_cpu_times(const struct recorded_thread *a,
				      const struct recorded_thread *b)
{
	return a->runnable_ns == b->runnable_ns && a->sleeping_ns == b->sleeping_ns;
}

static inline struct thread_slot *slot_of_thread(struct hit_encoder *encoder,
						 const struct recorded_thread *thread)
{
	return &encoder->threads[thread->tid % THREAD_SLOTS];
}

// It follows the thread, and makes both the encoder's.
static inline char *put_cpu(char *out, struct hit_encoder *encoder, struct thread_slot *slot,
			    uint32_t cpu)
{
	encoder->thread = slot;
	encoder->cpu = cpu;
	return wire_put_varint(out, cpu);
}

// The hit's site, its thread and its flags.
static __attribute__((noinline)) char *put_head(char *out, struct hit_encoder *encoder,
						const struct recorded_hit *hit)
{
	const struct recorded_thread *thread = hit->thread;
	struct thread_slot *slot = slot_of_thread(encoder, thread);
	struct recorded_thread *last = &slot->thread;
	bool is_new =
		slot->block_number != encoder->last.block_number || !is_same_thread(last, thread);
	bool has_thread = is_new || slot != encoder->thread || hit->cpu != encoder->cpu;
	uint32_t flags = hit->flags | (hit->unknown_numbers ? HIT_HAS_UNKNOWNS : 0);

	if (is_new ? thread->runnable_ns || thread->sleeping_ns : !has_same_cpu_times(thread, last))
		flags |= HIT_HAS_CPU_TIMES;
	out = wire_put_varint(out, hit->site << HEAD_BITS | has_thread * HEAD_HAS_THREAD |
					   (flags ? HEAD_HAS_FLAGS : 0));
	if (has_thread) {
		out = is_new ? put_new_thread(out, encoder, slot, thread)
			     : wire_put_varint(out, slot->index);
		out = put_cpu(out, encoder, slot, hit->cpu);
	}
	if (!flags)
		return out;
	out = wire_put_varint(out, flags);
	if (flags & HIT_HAS_UNKNOWNS)
		out = wire_put_varint(out, hit->unknown_numbers);
	if (flags & HIT_HAS_CPU_TIMES) {
		out = put_change(out, &last->runnable_ns, thread->runnable_ns);
		out = put_change(out, &last->sleeping_ns, thread->sleeping_ns);
	}
	return out;
}

// Most hits have the thread of the one before, and no flags.
static inline bool has_short_head(const struct hit_encoder *encoder, const struct recorded_hit *hit)
{
	return encoder->thread && is_same_thread(&encoder->thread->thread, hit->thread) &&
	       has_same_cpu_times(&encoder->thread->thread, hit->thread) &&
	       hit->cpu == encoder->cpu && !(hit->flags | hit->unknown_numbers);
}

static bool is_same_text(const struct recorded_text *a, const struct recorded_text *b)
{
	return a->length == b->length && a->flags == b->flags &&
	       !memcmp(a->bytes, b->bytes, a->length);
}

static struct text_slot *slot_of_text(struct hit_encoder *encoder, const struct recorded_text *text)
{
	const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
	uint64_t hash = text->length, word = 0;
	size_t at = 0;

	for (; at + sizeof word <= text->length; at += sizeof word) {
		memcpy(&word, text->bytes + at, sizeof word);
		hash = (hash ^ hash >> 32 ^ word) * golden_ratio;
	}
	for (; at < text->length; at++)
		word = word << 8 | (uint8_t)text->bytes[at];
	return &encoder->texts[(hash ^ hash >> 32 ^ word) * golden_ratio >> (64 - TEXT_SLOT_BITS)];
}

static char *put_text(char *out, struct hit_encoder *encoder, const struct recorded_text *text,
		      struct recorded_text *last)
{
	struct text_slot *slot;

	if (text->flags & TEXT_UNKNOWN)
		return wire_put_varint(out, TEXT_IS_UNKNOWN);
	if (is_same_text(text, last))
		return wire_put_varint(out, TEXT_IS_REPEATED);
	slot = slot_of_text(encoder, text);
	if (slot->block_number == encoder->last.block_number && is_same_text(text, &slot->text)) {
		*last = slot->text;
		return wire_put_varint(out, TEXT_FIRST_OTHER + 2U * last->index);
	}
	out = wire_put_varint(out, TEXT_FIRST_OTHER +
					   (text->length << TEXT_BITS | TEXT_IS_NEW |
					    (text->flags & TEXT_CUT ? TEXT_IS_CUT : 0) |
					    (text->flags & TEXT_DOUBTFUL ? TEXT_IS_DOUBTFUL : 0)));
	*last = (struct recorded_text){ out, text->length, text->flags, encoder->text_count++ };
	*slot = (struct text_slot){ *last, encoder->last.block_number };
	return mempcpy(out, text->bytes, text->length);
}

static __attribute__((noinline)) char *put_values(char *out, struct hit_encoder *encoder,
						  const struct recorded_site *site,
						  const struct recorded_hit *hit,
						  struct site_values *last)
{
	for (size_t i = 0; i < site->values.count; i++) {
		const struct recorded_value *value = &site->values.items[i];

		if (value_has_number(value))
			out = put_change(out, &last->numbers[i], hit->numbers[i]);
		if (value->text)
			out = put_text(out, encoder, &hit->texts[i], &last->texts[i]);
	}
	return out;
}

static inline char *put_numbers(char *out, const volatile uint64_t *numbers, uint64_t *last,
				size_t count)
{
	for (size_t i = 0; i < count; i++)
		out = put_change(out, &last[i], numbers[i]);
	return out;
}

static inline char *put_place(char *out, struct thread_slot *slot, struct site_values *last,
			      uint64_t stack_pointer, uint64_t address)
{
	if (stack_pointer == slot->thread.stack_pointer && address == last->address)
		return mempcpy(out, (char[2]){ 0, 0 }, 2);
	out = put_change(out, &slot->thread.stack_pointer, stack_pointer);
	return put_change(out, &last->address, address);
}

static inline void put_time(struct times *times, uint64_t time_ns)
{
	times->end = put_change(times->end, &times->previous_ns, time_ns);
	times->first_ns = MIN(times->first_ns, time_ns);
	times->last_ns = MAX(times->last_ns, time_ns);
}

bool hit_encoder_is_full(const struct hit_encoder *encoder)
{
	return encoder->hit_count == FULL_HITS || encoder->rows_end - encoder->rows >= FULL_SIZE ||
	       encoder->text_count > BLOCK_TEXTS_MAX - SITE_VALUES_MAX;
}

void hit_encoder_add(struct hit_encoder *encoder, const struct recorded_site *site,
		     const struct recorded_hit *hit)
{
	struct site_values *last = last_values_of(&encoder->last, hit->site, site->values.count);
	char *out = encoder->rows_end;

	out = has_short_head(encoder, hit) ? wire_put_varint(out, hit->site << HEAD_BITS)
					   : put_head(out, encoder, hit);
	out = put_place(out, encoder->thread, last, hit->thread->stack_pointer, hit->address);
	encoder->rows_end =
		hit->texts ? put_values(out, encoder, site, hit, last)
			   : put_numbers(out, hit->numbers, last->numbers, site->values.count);
	put_time(&encoder->times, hit->time_ns);
	encoder->hit_count++;
}

// A bare_thread stays the same throughout a batch, so only its first hit there needs comparing.
static inline char *put_bare_head(char *out, struct hit_encoder *encoder,
				  const struct bare_hit *hit, uint32_t flags)
{
	const struct bare_thread *bare = hit->thread;
	struct thread_slot *slot = slot_of_thread(encoder, &bare->thread);

	if (slot->bare != bare || slot->batch_number != encoder->batch_number) {
		out = put_head(out, encoder,
			       &(struct recorded_hit){ .site = hit->site,
						       .cpu = bare->cpu,
						       .thread = &bare->thread,
						       .flags = flags });
		slot->bare = flags ? NULL : bare;
		slot->batch_number = encoder->batch_number;
		return out;
	}
	if (slot == encoder->thread)
		return wire_put_varint(out, hit->site << HEAD_BITS);
	out = wire_put_varint(out, hit->site << HEAD_BITS | HEAD_HAS_THREAD);
	return put_cpu(wire_put_varint(out, slot->index), encoder, slot, bare->cpu);
}

// A byte that is stored could be part of anything, so what changes at each hit is kept in locals. A
// batch is too small to take the block far past its size.
size_t hit_encoder_add_bare(struct hit_encoder *encoder, const struct bare_hit *hits, size_t count,
			    uint32_t flags, uint64_t due_ns)
{
	const struct bare_hit *hit = hits, *end = hits + MIN(count, FULL_HITS - encoder->hit_count);
	struct times times = encoder->times;
	struct site_values *last = last_values_of(&encoder->last, hit->site, hit->number_count);
	char *out = encoder->rows_end;
	uint32_t site = hit->site;

	encoder->batch_number++;
	do {
		const volatile uint64_t *words = hit->words;

		if (hit->site != site)
			last = last_values_of(&encoder->last, site = hit->site, hit->number_count);
		out = put_bare_head(out, encoder, hit, flags);
		out = put_place(out, encoder->thread, last, words[0], words[1]);
		out = put_numbers(out, words + 2, last->numbers, hit->number_count);
		put_time(&times, hit->time_ns);
	} while (++hit < end && hit->time_ns < due_ns);
	encoder->times = times;
	encoder->rows_end = out;
	encoder->hit_count += hit - hits;
	return hit - hits;
}

uint32_t hit_encoder_count(const struct hit_encoder *encoder)
{
	return encoder->hit_count;
}

struct wire hit_encoder_finish(struct hit_encoder *encoder, struct block *block)
{
	struct sink *whole = &encoder->whole;
	size_t times_size = encoder->times.end - encoder->time_bytes;

	block->hit_count = encoder->hit_count;
	if (encoder->hit_count) {
		block->first_ns = encoder->times.first_ns;
		block->last_ns = encoder->times.last_ns;
	}
	sink_clear(whole);
	whole->cursor = wire_put_varint(sink_reserve(whole, VARINT_MAX), times_size);
	sink_bytes(whole, encoder->time_bytes, times_size);
	sink_bytes(whole, encoder->rows, encoder->rows_end - encoder->rows);
	start_block(encoder);
	return (struct wire){ .at = whole->start, .end = whole->cursor };
}
