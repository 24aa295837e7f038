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
};

struct text_slot {
	struct recorded_text text;
	uint64_t block_number;
};

struct hit_encoder {
	// The times are apart from the rest, in which they would break up every repetition.
	char times[VARINT_MAX * FULL_HITS], *times_end;
	// Only the pages that are used take memory, and earlier texts never move.
	char *rows, *rows_end;
	struct sink whole;

	uint32_t hit_count, thread_count, text_count, cpu;
	uint64_t time_ns, first_ns, last_ns;
	struct thread_slot *thread;
	struct last_values last;
	struct thread_slot threads[THREAD_SLOTS];
	struct text_slot texts[1 << TEXT_SLOT_BITS];
};

static void start_block(struct hit_encoder *encoder)
{
	encoder->times_end = encoder->times;
	encoder->rows_end = encoder->rows;
	encoder->hit_count = encoder->thread_count = encoder->text_count = 0;
	encoder->time_ns = encoder->last_ns = 0;
	encoder->first_ns = NEVER;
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

static bool is_same_thread(const struct recorded_thread *a, const struct recorded_thread *b)
{
	return a->tid == b->tid && a->pid == b->pid && a->uid == b->uid && a->start == b->start &&
	       !memcmp(a->comm, b->comm, sizeof a->comm);
}

// The index that follows the last one brings a new thread.
static char *put_thread(char *out, struct hit_encoder *encoder, struct thread_slot *slot,
			const struct recorded_thread *new_thread)
{
	out = wire_put_varint(out, slot->index);
	if (new_thread) {
		size_t length = strnlen(new_thread->comm, COMM_SIZE - 1);

		out = wire_put_varint(out, new_thread->pid);
		out = wire_put_varint(out, new_thread->tid);
		out = wire_put_varint(out, new_thread->uid);
		out = wire_put_varint(out, new_thread->start);
		out = mempcpy(wire_put_varint(out, length), new_thread->comm, length);
	}
	encoder->thread = slot;
	return wire_put_varint(out, encoder->cpu);
}

// All that comes before the values.
static char *put_head(char *out, struct hit_encoder *encoder, const struct recorded_hit *hit)
{
	const struct recorded_thread *thread = hit->thread;
	struct thread_slot *slot = &encoder->threads[thread->tid % THREAD_SLOTS];
	struct recorded_thread *last = &slot->thread;
	bool is_new =
		slot->block_number != encoder->last.block_number || !is_same_thread(last, thread);
	bool has_thread = is_new || slot != encoder->thread || hit->cpu != encoder->cpu;
	uint32_t flags = hit->flags | (hit->unknown_numbers ? HIT_HAS_UNKNOWNS : 0);

	if (is_new) {
		*slot = (struct thread_slot){ *thread, encoder->thread_count++,
					      encoder->last.block_number };
		last->stack_pointer = last->runnable_ns = last->sleeping_ns = 0;
	}
	if (thread->runnable_ns != last->runnable_ns || thread->sleeping_ns != last->sleeping_ns)
		flags |= HIT_HAS_CPU_TIMES;
	out = wire_put_varint(out, hit->site << HEAD_BITS | has_thread * HEAD_HAS_THREAD |
					   (flags ? HEAD_HAS_FLAGS : 0));
	encoder->cpu = hit->cpu;
	if (has_thread)
		out = put_thread(out, encoder, slot, is_new ? thread : NULL);
	if (flags)
		out = wire_put_varint(out, flags);
	if (flags & HIT_HAS_UNKNOWNS)
		out = wire_put_varint(out, hit->unknown_numbers);
	if (flags & HIT_HAS_CPU_TIMES) {
		out = wire_put_difference(out, thread->runnable_ns, last->runnable_ns);
		out = wire_put_difference(out, thread->sleeping_ns, last->sleeping_ns);
	}
	out = wire_put_difference(out, thread->stack_pointer, last->stack_pointer);
	*last = *thread;
	return out;
}

static bool is_same_text(const struct recorded_text *a, const struct recorded_text *b)
{
	return a->length == b->length && a->flags == b->flags &&
	       !memcmp(a->bytes, b->bytes, a->length);
}

static struct text_slot *slot_for(struct hit_encoder *encoder, const struct recorded_text *text)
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
	slot = slot_for(encoder, text);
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

bool hit_encoder_add(struct hit_encoder *encoder, const struct recorded_site *site,
		     const struct recorded_hit *hit)
{
	struct site_values *last = last_values_of(&encoder->last, hit->site, site->values.count);
	char *out = put_head(encoder->rows_end, encoder, hit);

	out = wire_put_difference(out, hit->address, last->address);
	last->address = hit->address;
	for (size_t i = 0; i < site->values.count; i++) {
		const struct recorded_value *value = &site->values.items[i];

		if (value_has_number(value)) {
			out = wire_put_difference(out, hit->numbers[i], last->numbers[i]);
			last->numbers[i] = hit->numbers[i];
		}
		if (value->text)
			out = put_text(out, encoder, &hit->texts[i], &last->texts[i]);
	}
	encoder->rows_end = out;
	encoder->times_end =
		wire_put_difference(encoder->times_end, hit->time_ns, encoder->time_ns);
	encoder->time_ns = hit->time_ns;
	encoder->first_ns = MIN(encoder->first_ns, hit->time_ns);
	encoder->last_ns = MAX(encoder->last_ns, hit->time_ns);
	return ++encoder->hit_count == FULL_HITS || out - encoder->rows >= FULL_SIZE ||
	       encoder->text_count > BLOCK_TEXTS_MAX - SITE_VALUES_MAX;
}

uint32_t hit_encoder_count(const struct hit_encoder *encoder)
{
	return encoder->hit_count;
}

struct wire hit_encoder_finish(struct hit_encoder *encoder, struct block *block)
{
	struct sink *whole = &encoder->whole;
	size_t times_size = encoder->times_end - encoder->times;

	block->hit_count = encoder->hit_count;
	if (encoder->hit_count) {
		block->first_ns = encoder->first_ns;
		block->last_ns = encoder->last_ns;
	}
	sink_clear(whole);
	whole->cursor = wire_put_varint(sink_reserve(whole, VARINT_MAX), times_size);
	sink_bytes(whole, encoder->times, times_size);
	sink_bytes(whole, encoder->rows, encoder->rows_end - encoder->rows);
	start_block(encoder);
	return (struct wire){ .at = whole->start, .end = whole->cursor };
}
