// Comparing and hashing what is in the record.
#pragma once

#include "bpf/handler/memory.h"

static __always_inline void mix_word(__u64 hash[2], __u64 word)
{
	__u64 first = (hash[0] ^ word) * settings.seeds[0];
	// Turned half way, so that no flipped bit passes through both products predictably.
	__u64 second = (hash[1] ^ (word << 32 | word >> 32)) * settings.seeds[1];

	hash[0] = (first ^ first >> 29) + second;
	hash[1] = second ^ second >> 31;
}

// Up to four words from scratch->at on.
static __always_inline long mix_words(const struct work *work)
{
	struct scratch *scratch = work->scratch;
	__u64 *words = record_at(work, scratch->at), left = scratch->cursor - scratch->at;

	for (__u64 i = 0; i < 4 && i * sizeof *words < left; i++)
		mix_word(scratch->hash, words[i]);
	scratch->at += 4 * sizeof *words;
	return left > 4 * sizeof *words ? LOOP_ON : LOOP_DONE;
}

static long mix_more_words(__u32 round, struct work *work)
{
	(void)round;
	return mix_words(work) == LOOP_DONE ? LOOP_DONE : mix_words(work);
}

// Mixes the record from `start` to its end into scratch->hash.
__noinline int mix_record(struct scratch *scratch, __u32 start)
{
	struct work work;

	if (!work_in(&work, scratch))
		return 0;
	scratch->at = start;
	bpf_loop((scratch->cursor - start) / 8, mix_more_words, &work, 0);
	return 0;
}

static long mix_source_piece(__u32 round, struct work *work)
{
	struct scratch *scratch = work->scratch;
	__u32 start = scratch->cursor;
	// A wide character may add three bytes to the piece.
	int reading = read_on(scratch, at_most(settings.string_max, TEXT_PIECE) - 3);

	(void)round;
	end_text(work, scratch->at, 0);
	mix_record(scratch, start);
	scratch->cursor = start;
	if (reading != READ_ON)
		return LOOP_DONE;
	if (scratch->taken <= KEY_TAIL_MAX)
		return LOOP_ON;
	if (!scratch->source.is_guess)
		scratch->outcome = OUTCOME_KEY_TOO_LONG;
	return LOOP_DONE;
}

// Mixes in all of the text that was just cut, so that long keys with a common start stay apart.
__noinline int mix_cut_key(struct scratch *scratch)
{
	struct work work;

	if (!any_question_needs(FEATURE_KEY | FEATURE_PAIR_BY_KEY) || !work_in(&work, scratch))
		return 0;
	scratch->taken = scratch->has_cut_key = 0;
	bpf_loop(KEY_TAIL_MAX, mix_source_piece, &work, 0);
	return 0;
}

// Leaves scratch->at short of scratch->retry_at if the texts differ.
static long compare_word(__u32 round, struct work *work)
{
	struct scratch *scratch = work->scratch;

	(void)round;
	if (*(__u64 *)record_at(work, scratch->at) != *(__u64 *)record_at(work, scratch->other_at))
		return LOOP_DONE;
	scratch->at += 8;
	scratch->other_at += 8;
	return LOOP_ON;
}

// The two texts are the last in the record, and their headers are compared too.
// -1 if they are the same as far as both were cut.
__noinline int is_same_text(struct scratch *scratch, __u32 first, __u32 second)
{
	struct work work;

	if (!any_question_needs(FEATURE_COMPARE_TEXTS) || !work_in(&work, scratch))
		return false;
	scratch->at = first;
	scratch->other_at = second;
	bpf_loop((second - first) / 8, compare_word, &work, 0);
	if (scratch->at != second)
		return false;
	return ((struct record_text *)record_at(&work, first))->flags ? -1 : true;
}

struct glob {
	struct work work;
	__u64 text_end, pattern_end;
};

enum { GLOB_ROUNDS_MAX = 1 << 23 };

// scratch->at walks the text and scratch->other_at the pattern; after a mismatch, the last star
// takes one byte more.
static long match_element(__u32 round, struct glob *glob)
{
	struct scratch *scratch = glob->work.scratch;
	__u8 *accepts = &control.constants[scratch->other_at % CONSTANTS_SIZE];
	__u8 byte = *(__u8 *)record_at(&glob->work, scratch->at);
	bool has_element = scratch->other_at < glob->pattern_end,
	     has_byte = scratch->at < glob->text_end;

	(void)round;
	if (has_element && (accepts[0] & 1)) {
		scratch->retry_other_at = scratch->other_at += sizeof(struct glob_element);
		scratch->retry_at = scratch->at;
		if (scratch->other_at == glob->pattern_end)
			scratch->at = glob->text_end;
	} else if (has_element && has_byte && (accepts[byte / 8] >> (byte % 8) & 1)) {
		scratch->at++;
		scratch->other_at += sizeof(struct glob_element);
	} else if (has_byte && scratch->retry_at) {
		scratch->at = ++scratch->retry_at;
		scratch->other_at = scratch->retry_other_at;
	} else {
		return LOOP_DONE;
	}
	return LOOP_ON;
}

// 1 or 0; or -1 where the answer depends on what a cut left out.
__noinline int matches_glob(struct scratch *scratch, __u32 start, __u32 pattern, __u32 elements)
{
	struct record_text *text;
	struct glob glob;
	bool matched;

	if (!any_question_needs(FEATURE_COMPARE_TEXTS) || !work_in(&glob.work, scratch))
		return false;
	text = record_at(&glob.work, start);
	scratch->at = start + sizeof *text;
	scratch->other_at = pattern;
	scratch->retry_at = scratch->retry_other_at = 0;
	glob.text_end = scratch->at + text->length;
	glob.pattern_end = pattern + elements * sizeof(struct glob_element);
	bpf_loop(GLOB_ROUNDS_MAX, match_element, &glob, 0);
	matched = scratch->at == glob.text_end && scratch->other_at == glob.pattern_end;
	if (text->flags && scratch->at == glob.text_end)
		return scratch->retry_other_at == glob.pattern_end ? 1 : -1;
	return matched;
}
