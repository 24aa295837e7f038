#include "recording/hit_decoder.h"

enum { KNOWN_FLAGS = HIT_FOLLOWS_GAP | HIT_IS_FILTERED | HIT_HAS_UNKNOWNS | HIT_HAS_CPU_TIMES };
// As Linux's PID_MAX_LIMIT.
enum { TID_LIMIT = 1 << 22 };

void hit_decoder_start(struct hit_decoder *decoder, const struct contents *contents,
		       const struct block *block, const char *raw)
{
	decoder->contents = contents;
	decoder->hits_left = block->hit_count;
	decoder->first_ns = block->first_ns;
	decoder->last_ns = block->last_ns;
	decoder->time_ns = 0;
	decoder->rows = (struct wire){ .at = raw, .end = raw + block->raw_size };
	decoder->times = wire_take_bytes(&decoder->rows, wire_take_varint(&decoder->rows));
	decoder->thread = NULL;
	decoder->threads.count = decoder->texts.count = 0;
	decoder->last.block_number++;
}

static void add_thread(struct hit_decoder *decoder)
{
	struct recorded_thread *thread = vec_push(&decoder->threads, (struct recorded_thread){ 0 });
	struct wire *rows = &decoder->rows, comm;

	thread->pid = wire_take_varint(rows);
	thread->tid = wire_take_varint(rows);
	thread->uid = wire_take_varint(rows);
	thread->start = wire_take_varint(rows);
	comm = wire_take_bytes(rows, wire_take_varint(rows));
	memcpy(thread->comm, comm.at, MIN(wire_size(&comm), COMM_SIZE - 1));
	rows->is_bad |= (thread->pid | thread->tid) >= TID_LIMIT;
}

static void take_thread(struct hit_decoder *decoder)
{
	uint64_t index = wire_take_varint(&decoder->rows);

	if (index == decoder->threads.count)
		add_thread(decoder);
	decoder->thread = index < decoder->threads.count ? &decoder->threads.items[index] : NULL;
	decoder->hit.cpu = wire_take_varint(&decoder->rows);
}

static void take_flags(struct hit_decoder *decoder)
{
	struct wire *rows = &decoder->rows;
	uint64_t flags = wire_take_varint(rows);

	rows->is_bad |= flags > KNOWN_FLAGS;
	decoder->hit.flags = flags & (HIT_FOLLOWS_GAP | HIT_IS_FILTERED);
	if (flags & HIT_HAS_UNKNOWNS)
		decoder->hit.unknown_numbers = wire_take_varint(rows);
	if (flags & HIT_HAS_CPU_TIMES) {
		decoder->thread->runnable_ns += wire_take_difference(rows);
		decoder->thread->sleeping_ns += wire_take_difference(rows);
	}
}

static void take_other_text(struct hit_decoder *decoder, uint64_t code, struct recorded_text *text)
{
	struct wire bytes;

	if (code & TEXT_IS_NEW ? decoder->texts.count == BLOCK_TEXTS_MAX
			       : code / 2 >= decoder->texts.count) {
		decoder->rows.is_bad = true;
	} else if (code & TEXT_IS_NEW) {
		bytes = wire_take_bytes(&decoder->rows, code >> TEXT_BITS);
		*text = (struct recorded_text){ bytes.at, wire_size(&bytes),
						(code & TEXT_IS_CUT ? TEXT_CUT : 0) |
							(code & TEXT_IS_DOUBTFUL ? TEXT_DOUBTFUL
										 : 0),
						decoder->texts.count };
		vec_push(&decoder->texts, *text);
	} else {
		*text = decoder->texts.items[code / 2];
	}
}

// An unknown text keeps the last known one's bytes, as that may be repeated.
static inline void take_text(struct hit_decoder *decoder, struct recorded_text *text)
{
	uint64_t code = wire_take_varint(&decoder->rows);

	if (code == TEXT_IS_UNKNOWN)
		text->flags |= TEXT_UNKNOWN;
	else if (code != TEXT_IS_REPEATED)
		take_other_text(decoder, code - TEXT_FIRST_OTHER, text);
	else if (text->bytes)
		text->flags &= ~TEXT_UNKNOWN;
}

bool hit_decoder_next(struct hit_decoder *decoder)
{
	struct recorded_hit *hit = &decoder->hit;
	struct wire *rows = &decoder->rows;
	uint64_t head = wire_take_varint(rows);
	const struct recorded_site *site;
	struct site_values *last;

	if (head & HEAD_HAS_THREAD)
		take_thread(decoder);
	if (!decoder->thread || head >> HEAD_BITS >= decoder->contents->sites.count)
		return false;
	hit->site = head >> HEAD_BITS;
	hit->thread = decoder->thread;
	hit->flags = hit->unknown_numbers = 0;
	if (head & HEAD_HAS_FLAGS)
		take_flags(decoder);
	decoder->thread->stack_pointer += wire_take_difference(rows);
	site = decoder->contents->sites.items[hit->site];
	last = last_values_of(&decoder->last, hit->site, site->values.count);
	hit->address = last->address += wire_take_difference(rows);
	for (size_t i = 0; i < site->values.count; i++) {
		enum value_text text = site->values.items[i].text;

		if (text != VALUE_ONLY_TEXT)
			last->numbers[i] += wire_take_difference(rows);
		if (text)
			take_text(decoder, &last->texts[i]);
	}
	hit->numbers = last->numbers;
	hit->texts = last->texts;
	hit->time_ns = decoder->time_ns += wire_take_difference(&decoder->times);
	if (rows->is_bad || decoder->times.is_bad || hit->time_ns < decoder->first_ns ||
	    hit->time_ns > decoder->last_ns)
		return false;
	decoder->hits_left--;
	return true;
}

void hit_decoder_free(struct hit_decoder *decoder)
{
	vec_free(&decoder->threads);
	vec_free(&decoder->texts);
	last_values_free(&decoder->last);
}
