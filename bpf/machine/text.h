// Reads texts of the traced process into the record. Wide text becomes UTF-8 on the way, so keys,
// comparisons and globs need not know of it.
#pragma once

#include "bpf/machine/state.h"

static __always_inline bool could_be_readable(__u64 address)
{
	return address >= TEXT_PAGE; // spares NULL the cost of a fault
}

static __always_inline bool copy_if_present(void *to, __u64 size, __u64 address)
{
	return could_be_readable(address) && read_if_present(to, size, address);
}

static __always_inline __u32 next_text_offset(const struct scratch *scratch)
{
	return scratch->cursor + sizeof(struct record_text);
}

static __always_inline char *next_text(const struct work *work)
{
	return record_at(work, work->scratch->cursor) + sizeof(struct record_text);
}

static __always_inline void copy_short_text(loose_u64 *to, const loose_u64 *from)
{
	UNROLL
	for (int i = 0; i < SHORT_TEXT_MAX / 8; i++)
		to[i] = from[i];
}

// How many of the word's bytes come before a zero one.
static __always_inline __u64 length_in_word(__u64 word)
{
	const __u64 ones = 0x0101010101010101;
	__u64 zero_bytes = (word - ones) & ~word & ones << 7;

	// This keeps a 1 in each byte below the first zero one, and the product adds them up.
	return (((zero_bytes - 1) & ~zero_bytes) >> 7 & ones) * ones >> 56;
}

// The padding is zeroed so that equal texts compare and hash alike.
static __always_inline int end_text(const struct work *work, __u64 length, __u32 flags)
{
	struct record_text *text = record_at(work, work->scratch->cursor);

	length = at_most(length, settings.string_max);
	*text = (struct record_text){ length, flags };
	*(loose_u64 *)((char *)(text + 1) + length) = 0;
	work->scratch->cursor += sizeof *text + RECORD_ALIGN(length);
	return flags;
}

// Replaces the code unit that was just fetched by its UTF-8. Half a surrogate pair is encoded as if
// it were a character, and taken back if the other half follows.
static __always_inline void encode_code_unit(const struct work *work, __u32 unit)
{
	enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, REPLACEMENT = 0xfffd };
	struct text_reader *reader = &work->scratch->reader;
	__u32 code = unit > 0x10ffff ? REPLACEMENT : unit, length, bytes;

	if (unit >> 10 == LOW_SURROGATE >> 10 && reader->last_unit >> 10 == HIGH_SURROGATE >> 10) {
		code = 0x10000 + ((reader->last_unit & 0x3ff) << 10 | (unit & 0x3ff));
		reader->length -= 3;
	}
	reader->last_unit = unit;
	// The four-byte form, from which the shorter ones drop leading bytes.
	bytes = 0x80808080 | code >> 18 | (code >> 12 & 63) << 8 | (code >> 6 & 63) << 16 |
		(code & 63) << 24;
	length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
	bytes = length == 1 ? code : bytes >> (32 - 8 * length) | (0xf00 >> length & 0xff);
	*(loose_u32 *)record_at(work, next_text_offset(work->scratch) + reader->length) = bytes;
	reader->length += length;
}

static long read_piece(__u32 round, struct work *work)
{
	struct scratch *scratch = work->scratch;
	struct text_reader *reader = &scratch->reader;
	const struct text_source *source = &reader->source;
	__u64 from = source->address + reader->taken, left = source->size - reader->taken;
	__u64 size = at_most(at_most(TEXT_PAGE - from % TEXT_PAGE, left),
			     reader->enough - reader->length);
	__u32 offset = next_text_offset(scratch) + reader->length;
	char *to = record_at(work, offset);
	int result = FETCH_DONE;

	(void)round;
	if (!left) {
		reader->status = READ_ENDED;
		return LOOP_DONE;
	}
	if (reader->length >= reader->enough)
		return LOOP_DONE;
	*(loose_u32 *)to = 0;
	size = at_most(source->unit_size ?: size, TEXT_PIECE);
	if ((any_question_needs(FEATURE_GUESS) && source->is_guess) ||
	    !copy_if_present(to, size, from))
		result = read_with_care(scratch, offset, size, from);
	if (result == FETCH_AGAIN)
		return LOOP_ON;
	if (result == FETCH_FAILED) {
		reader->status = READ_FAILED;
		return LOOP_DONE;
	}
	reader->taken += size;
	if (!source->unit_size) {
		__u64 length = source->stops_at_nul ? length_before_nul(to, size) : size;

		reader->length += length;
		if (length == size)
			return LOOP_ON;
	} else if (*(loose_u32 *)to || !source->stops_at_nul) {
		encode_code_unit(work, *(loose_u32 *)to);
		return LOOP_ON;
	}
	reader->status = READ_ENDED;
	return LOOP_DONE;
}

// Reads more of the reader's source, to where the next text goes, until that has `enough` bytes or
// up to three more. Returns an enum read_status.
SUBPROGRAM int read_on(struct scratch *scratch, __u32 enough)
{
	enum { RETRIES_MAX = 64 };
	struct text_reader *reader;
	struct work work;

	if (!work_in(&work, scratch))
		return READ_FAILED;
	reader = &scratch->reader;
	reader->length = reader->last_unit = 0;
	reader->enough = enough;
	reader->status = READ_ON;
	loop(enough + RETRIES_MAX, read_piece, &work);
	return reader->status == READ_ON && reader->length < enough ? READ_FAILED : reader->status;
}

static __always_inline void set_source(struct scratch *scratch, struct text_source source)
{
	scratch->reader.source = source;
	scratch->reader.taken = 0;
}

// Appends up to `room` bytes of the reader's source, and returns the text's flags. What comes
// before the end of a mapping is kept, as a text that was cut.
static __always_inline int read_text(const struct work *work, __u64 room)
{
	const struct text_reader *reader = &work->scratch->reader;
	// One byte more tells a text of just that length from a longer one.
	bool is_whole = read_on(work->scratch, room + 1) == READ_ENDED && reader->length <= room;

	return end_text(work, at_most(reader->length, room),
			is_whole	 ? 0
			: reader->length ? TEXT_CUT
					 : TEXT_UNKNOWN);
}

// The quick way. Appends the string if all of it is in memory now, and returns its text flags;
// otherwise -1.
static __always_inline int read_present_string(const struct work *work, __u64 address, __u64 room,
					       bool tries_constants)
{
	__u64 size = at_most(room, settings.string_max) + 2;
	long copied = tries_constants ? read_string_or_constant(work->scratch, next_text(work),
								size, address)
				      : read_string_if_present(next_text(work), size, address);

	if (copied <= 0)
		return -1;
	return (__u64)copied == size ? end_text(work, room, TEXT_CUT)
				     : end_text(work, copied - 1, 0);
}

SUBPROGRAM int read_string_with_care(struct scratch *scratch, __u64 address, __u64 room)
{
	struct work work;

	if (!work_in(&work, scratch))
		return TEXT_UNKNOWN;
	set_source(scratch, (struct text_source){ address, UNBOUNDED, .stops_at_nul = true });
	return read_text(&work, room);
}

// For a number that is not in memory now. If true, it is where the next text would go.
SUBPROGRAM int load_with_care(struct scratch *scratch, __u64 address, __u32 size)
{
	if (!CAN_FAULT || !scratch)
		return false;
	set_source(scratch, (struct text_source){ .address = address, .size = size });
	return read_on(scratch, size) == READ_ENDED;
}
