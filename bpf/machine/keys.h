// Hashes the fields in the record, which then stand for a row's key or for a span's.
#pragma once

#include "bpf/machine/text.h"

static __always_inline void mix_word(__u64 hash[2], __u64 word)
{
	__u64 first = (hash[0] ^ word) * settings.seeds[0];
	// The halves are swapped, so that no flipped bit passes through both products predictably.
	__u64 second = (hash[1] ^ (word << 32 | word >> 32)) * settings.seeds[1];

	hash[0] = (first ^ first >> 29) + second;
	hash[1] = second ^ second >> 31;
}

// Mixes in up to four more words of the record.
static __always_inline long mix_words(const struct work *work)
{
	struct scratch *scratch = work->scratch;
	const loose_u64 *words = record_at(work, scratch->mixed_to);
	__u64 left = scratch->cursor - scratch->mixed_to;
	__u64 hash[2] = { scratch->hash[0], scratch->hash[1] };

	for (__u64 i = 0; i < 4 && i * sizeof *words < left; i++)
		mix_word(hash, words[i]);
	scratch->hash[0] = hash[0];
	scratch->hash[1] = hash[1];
	scratch->mixed_to += 4 * sizeof *words;
	return left > 4 * sizeof *words ? LOOP_ON : LOOP_DONE;
}

static long mix_more_words(__u32 round, struct work *work)
{
	(void)round;
	return mix_words(work) == LOOP_DONE ? LOOP_DONE : mix_words(work);
}

// Mixes the record from `start` to its end into scratch->hash.
SUBPROGRAM int mix_record(struct scratch *scratch, __u32 start)
{
	struct work work;

	if (!work_in(&work, scratch))
		return 0;
	scratch->mixed_to = start;
	loop((scratch->cursor - start) / 8, mix_more_words, &work);
	return 0;
}

static __always_inline void finish_hash(const struct work *work, __u32 salt)
{
	struct scratch *scratch = work->scratch;

	// Only one half of the hash takes these, so no change in the fields can make up for them.
	scratch->hash[0] ^= ((__u64)((struct record *)work->record)->unknown_numbers << 32 | salt) *
			    settings.seeds[0];
	scratch->mixed_to = sizeof(struct record);
	if (mix_words(work) == LOOP_ON)
		mix_record(scratch, scratch->mixed_to);
}

static long mix_source_piece(__u32 round, struct work *work)
{
	struct scratch *scratch = work->scratch;
	__u32 start = scratch->cursor;
	// A wide character may add three bytes to the piece.
	int status = read_on(scratch, at_most(settings.string_max, TEXT_PIECE) - 3);

	(void)round;
	end_text(work, scratch->reader.length, 0);
	mix_record(scratch, start);
	scratch->cursor = start;
	if (status != READ_ON)
		return LOOP_DONE;
	if (scratch->reader.taken <= KEY_TAIL_MAX)
		return LOOP_ON;
	if (!scratch->reader.source.is_guess)
		scratch->outcome = OUTCOME_KEY_TOO_LONG;
	return LOOP_DONE;
}

// Mixes in all of the text that was just cut, so that long keys with a common start stay apart.
SUBPROGRAM int mix_cut_key(struct scratch *scratch)
{
	struct work work;

	if (!any_question_needs(FEATURE_KEY | FEATURE_PAIR_BY_KEY) || !work_in(&work, scratch))
		return 0;
	scratch->reader.taken = scratch->has_cut_key = 0;
	loop(KEY_TAIL_MAX, mix_source_piece, &work);
	return 0;
}
