// Reads texts of the traced process into the record. Wide text becomes UTF-8 on the way, so keys,
// comparisons and globs need not know of it.
#pragma once

#include "bpf/handler/fetch.h"

static __always_inline __u32 next_text_offset(const struct scratch *scratch)
{
	return scratch->cursor + sizeof(struct record_text);
}

static __always_inline char *next_text(const struct work *work)
{
	return record_at(work, work->scratch->cursor) + sizeof(struct record_text);
}

// The padding is zeroed so that equal texts compare and hash alike.
static __always_inline int end_text(const struct work *work, __u64 length, __u32 flags)
{
	struct record_text *text = record_at(work, work->scratch->cursor);

	length = at_most(length, settings.string_max);
	*text = (struct record_text){ length, flags };
	*(__u64 *)((char *)(text + 1) + length) = 0;
	work->scratch->cursor += sizeof *text + RECORD_ALIGN(length);
	return flags;
}

// Copying a string onto itself is how BPF measures it.
static __always_inline __u64 length_before_nul(char *text, __u64 most)
{
	return bpf_probe_read_kernel_str(text, most + 1, text) - 1;
}

// Replaces the code unit that was just fetched by its UTF-8. Half a surrogate pair is encoded as if
// it were a character, and taken back if the other half follows.
static __always_inline void encode_code_unit(const struct work *work, __u32 unit)
{
	enum { HIGH_SURROGATE = 0xd800, LOW_SURROGATE = 0xdc00, REPLACEMENT = 0xfffd };
	struct scratch *scratch = work->scratch;
	__u32 code = unit > 0x10ffff ? REPLACEMENT : unit, length, bytes;

	if (unit >> 10 == LOW_SURROGATE >> 10 && scratch->last_unit >> 10 == HIGH_SURROGATE >> 10) {
		code = 0x10000 + ((scratch->last_unit & 0x3ff) << 10 | (unit & 0x3ff));
		scratch->at -= 3;
	}
	scratch->last_unit = unit;
	// The four-byte form, from which the shorter ones drop leading bytes.
	bytes = 0x80808080 | code >> 18 | (code >> 12 & 63) << 8 | (code >> 6 & 63) << 16 |
		(code & 63) << 24;
	length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
	bytes = length == 1 ? code : bytes >> (32 - 8 * length) | (0xf00 >> length & 0xff);
	*(__u32 *)record_at(work, next_text_offset(scratch) + scratch->at) = bytes;
	scratch->at += length;
}

enum reading { READ_ON, READ_ENDED, READ_FAILED };

static long read_piece(__u32 round, struct work *work)
{
	struct scratch *scratch = work->scratch;
	const struct text_source *source = &scratch->source;
	__u64 from = source->address + scratch->taken, left = source->size - scratch->taken;
	__u64 size =
		at_most(at_most(TEXT_PAGE - from % TEXT_PAGE, left), scratch->enough - scratch->at);
	__u32 offset = next_text_offset(scratch) + scratch->at;
	char *to = record_at(work, offset);
	int result = FETCH_DONE;

	(void)round;
	if (!left) {
		scratch->reading = READ_ENDED;
		return LOOP_DONE;
	}
	if (scratch->at >= scratch->enough)
		return LOOP_DONE;
	*(__u32 *)to = 0;
	size = at_most(source->unit_size ?: size, TEXT_PIECE);
	if ((any_question_needs(FEATURE_GUESS) && source->is_guess) ||
	    !copy_if_present(to, size, from))
		result = fetch_with_care(scratch, offset, size, from);
	if (result == FETCH_AGAIN)
		return LOOP_ON;
	if (result == FETCH_FAILED) {
		scratch->reading = READ_FAILED;
		return LOOP_DONE;
	}
	scratch->taken += size;
	if (!source->unit_size) {
		__u64 length = source->stops_at_nul ? length_before_nul(to, size) : size;

		scratch->at += length;
		if (length == size)
			return LOOP_ON;
	} else if (*(__u32 *)to || !source->stops_at_nul) {
		encode_code_unit(work, *(__u32 *)to);
		return LOOP_ON;
	}
	scratch->reading = READ_ENDED;
	return LOOP_DONE;
}

// Reads on in scratch->source, to where the next text goes, until that has `enough` bytes or up to
// three more. Leaves their number in scratch->at, and returns an enum reading.
__noinline int read_on(struct scratch *scratch, __u32 enough)
{
	struct work work;

	if (!work_in(&work, scratch))
		return READ_FAILED;
	scratch->at = scratch->last_unit = 0;
	scratch->enough = enough;
	scratch->reading = READ_ON;
	bpf_loop(enough + MAPPING_TRIES, read_piece, &work, 0);
	return scratch->reading == READ_ON && scratch->at < enough ? READ_FAILED : scratch->reading;
}

static __always_inline void set_source(struct scratch *scratch, struct text_source source)
{
	scratch->source = source;
	scratch->taken = 0;
}

// Appends up to `room` bytes of scratch->source, and returns the text's flags. What comes before
// the end of a mapping is kept, as a text that was cut.
static __always_inline int read_text(const struct work *work, __u64 room)
{
	struct scratch *scratch = work->scratch;
	// One byte more tells a text of just that length from a longer one.
	bool is_whole = read_on(scratch, room + 1) == READ_ENDED && scratch->at <= room;

	return end_text(work, at_most(scratch->at, room),
			is_whole      ? 0
			: scratch->at ? TEXT_CUT
				      : TEXT_UNKNOWN);
}

// The quick way. Appends the string if all of it is in memory now, and returns its text flags;
// otherwise -1.
static __always_inline int read_present_string(const struct work *work, __u64 address, __u64 room)
{
	__u64 size = at_most(room, settings.string_max) + 2;
	long copied = is_kernel_address(address)
			      ? bpf_probe_read_kernel_str(next_text(work), size, (void *)address)
			      : bpf_probe_read_user_str(next_text(work), size, (void *)address);

	if (copied <= 0)
		return -1;
	return (__u64)copied == size ? end_text(work, room, TEXT_CUT)
				     : end_text(work, copied - 1, 0);
}

// For a number that is not in memory now. If true, it is in scratch->loaded.
__noinline int load_with_care(struct scratch *scratch, __u64 address, __u32 size)
{
	struct work work;

	if (IS_TRACEPOINT || !work_in(&work, scratch))
		return false;
	set_source(scratch, (struct text_source){ .address = address, .size = size });
	if (read_on(scratch, size) != READ_ENDED)
		return false;
	scratch->loaded = *(__u64 *)next_text(&work);
	return true;
}
