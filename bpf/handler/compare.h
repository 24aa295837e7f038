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

// Up to four words from slot->at on.
static __always_inline long mix_words(const struct work *work)
{
	struct slot *slot = work->slot;
	__u64 *words = record_at(work, slot->at), left = slot->cursor - slot->at;

	for (__u64 i = 0; i < 4 && i * sizeof *words < left; i++)
		mix_word(slot->hash, words[i]);
	slot->at += 4 * sizeof *words;
	return left > 4 * sizeof *words ? LOOP_ON : LOOP_DONE;
}

static long mix_more_words(__u32 round, struct work *work)
{
	(void)round;
	return mix_words(work) == LOOP_DONE ? LOOP_DONE : mix_words(work);
}

// Mixes the record from `start` to its end into slot->hash.
__noinline int mix_record(struct slot *slot, __u32 start)
{
	struct work work;

	if (!work_in(&work, slot))
		return 0;
	slot->at = start;
	bpf_loop((slot->cursor - start) / 8, mix_more_words, &work, 0);
	return 0;
}

static long mix_source_piece(__u32 round, struct work *work)
{
	struct slot *slot = work->slot;
	__u32 start = slot->cursor;
	// A wide character may add three bytes to the piece.
	int reading = read_on(slot, at_most(settings.string_max, TEXT_PIECE) - 3);

	(void)round;
	end_text(work, slot->at, 0);
	mix_record(slot, start);
	slot->cursor = start;
	if (reading != READ_ON)
		return LOOP_DONE;
	if (slot->taken <= KEY_TAIL_MAX)
		return LOOP_ON;
	if (!slot->source.is_guess)
		slot->fate = FATE_KEY_TOO_LONG;
	return LOOP_DONE;
}

// Mixes in all of the text that was just cut, so that long keys with a common start stay apart.
__noinline int mix_cut_key(struct slot *slot)
{
	struct work work;

	if (!(settings.has_key || settings.pairs_by_key) || !work_in(&work, slot))
		return 0;
	slot->taken = slot->has_cut_key = 0;
	bpf_loop(KEY_TAIL_MAX, mix_source_piece, &work, 0);
	return 0;
}

// Leaves slot->at short of slot->retry_at if the texts differ.
static long compare_word(__u32 round, struct work *work)
{
	struct slot *slot = work->slot;

	(void)round;
	if (*(__u64 *)record_at(work, slot->at) != *(__u64 *)record_at(work, slot->other_at))
		return LOOP_DONE;
	slot->at += 8;
	slot->other_at += 8;
	return LOOP_ON;
}

// The two texts are the last in the record, and their headers are compared too.
// -1 if they are the same as far as both were cut.
__noinline int is_same_text(struct slot *slot, __u32 first, __u32 second)
{
	struct work work;

	if (!settings.compares_texts || !work_in(&work, slot))
		return false;
	slot->at = first;
	slot->other_at = second;
	bpf_loop((second - first) / 8, compare_word, &work, 0);
	if (slot->at != second)
		return false;
	return ((struct record_text *)record_at(&work, first))->flags ? -1 : true;
}

struct glob {
	struct work work;
	__u64 text_end, pattern_end;
};

enum { GLOB_ROUNDS_MAX = 1 << 23 };

// slot->at walks the text and slot->other_at the pattern; after a mismatch, the last star takes
// one byte more.
static long match_element(__u32 round, struct glob *glob)
{
	struct slot *slot = glob->work.slot;
	__u8 *accepts = &control.constants[slot->other_at % CONSTANTS_SIZE];
	__u8 byte = *(__u8 *)record_at(&glob->work, slot->at);
	bool has_element = slot->other_at < glob->pattern_end, has_byte = slot->at < glob->text_end;

	(void)round;
	if (has_element && (accepts[0] & 1)) {
		slot->retry_other_at = slot->other_at += sizeof(struct glob_element);
		slot->retry_at = slot->at;
		if (slot->other_at == glob->pattern_end)
			slot->at = glob->text_end;
	} else if (has_element && has_byte && (accepts[byte / 8] >> (byte % 8) & 1)) {
		slot->at++;
		slot->other_at += sizeof(struct glob_element);
	} else if (has_byte && slot->retry_at) {
		slot->at = ++slot->retry_at;
		slot->other_at = slot->retry_other_at;
	} else {
		return LOOP_DONE;
	}
	return LOOP_ON;
}

// 1 or 0; or -1 where the answer depends on what a cut left out.
__noinline int matches_glob(struct slot *slot, __u32 start, __u32 pattern, __u32 elements)
{
	struct record_text *text;
	struct glob glob;
	bool matched;

	if (!settings.compares_texts || !work_in(&glob.work, slot))
		return false;
	text = record_at(&glob.work, start);
	slot->at = start + sizeof *text;
	slot->other_at = pattern;
	slot->retry_at = slot->retry_other_at = 0;
	glob.text_end = slot->at + text->length;
	glob.pattern_end = pattern + elements * sizeof(struct glob_element);
	bpf_loop(GLOB_ROUNDS_MAX, match_element, &glob, 0);
	matched = slot->at == glob.text_end && slot->other_at == glob.pattern_end;
	if (text->flags && slot->at == glob.text_end)
		return slot->retry_other_at == glob.pattern_end ? 1 : -1;
	return matched;
}
