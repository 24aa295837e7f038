// Compares a text in the record with another, or with a glob.
#pragma once

#include "bpf/machine/state.h"

// The answer depends on what a cut has left out.
enum { ANSWER_UNKNOWN = -1 };

// Stops at the first word that differs.
static __always_inline long compare_word(const struct work *work)
{
	struct text_comparison *next = &work->scratch->comparison;

	if (*(loose_u64 *)record_at(work, next->left) != *(loose_u64 *)record_at(work, next->right))
		return LOOP_DONE;
	next->left += 8;
	next->right += 8;
	return next->right < work->scratch->cursor ? LOOP_ON : LOOP_DONE;
}

static long compare_more_words(__u32 round, struct work *work)
{
	(void)round;
	return compare_word(work);
}

// The two texts are the last in the record, and their headers are compared too. Returns true, false
// or ANSWER_UNKNOWN.
static __always_inline int is_same_text(const struct work *work, __u32 left, __u32 right)
{
	enum { INLINE_WORDS = 4 };
	long status = LOOP_ON;

	work->scratch->comparison = (struct text_comparison){ left, right };
	NO_UNROLL
	for (int i = 0; i < INLINE_WORDS && status == LOOP_ON; i++) {
		begin_turn();
		status = compare_word(work);
	}
	if (status == LOOP_ON)
		loop((right - left) / 8, compare_more_words,
		     &(struct work){ work->scratch, work->record });
	if (work->scratch->comparison.left != right)
		return false;
	return ((struct record_text *)record_at(work, left))->flags ? ANSWER_UNKNOWN : true;
}

enum { GLOB_ROUNDS_MAX = 1 << 23 };

// After a mismatch, the last star takes one byte more, and the rest is tried again.
static __always_inline long match_element(const struct work *work)
{
	struct glob_match *glob = &work->scratch->glob;
	const __u8 *accepts = &control.constants[glob->next.pattern % CONSTANTS_SIZE];
	__u8 byte = *(__u8 *)record_at(work, glob->next.text);
	bool has_element = glob->next.pattern < glob->end.pattern,
	     has_byte = glob->next.text < glob->end.text;

	if (has_element && (accepts[0] & 1)) {
		glob->next.pattern += sizeof(struct glob_element);
		glob->after_star = glob->next;
		if (glob->next.pattern == glob->end.pattern)
			glob->next.text = glob->end.text;
	} else if (has_element && has_byte && (accepts[byte / 8] >> (byte % 8) & 1)) {
		glob->next.text++;
		glob->next.pattern += sizeof(struct glob_element);
	} else if (has_byte && glob->after_star.text) {
		glob->after_star.text++;
		glob->next = glob->after_star;
	} else {
		return LOOP_DONE;
	}
	return LOOP_ON;
}

static long match_elements(__u32 round, struct work *work)
{
	enum { ELEMENTS_PER_ROUND = 4 };
	long status = LOOP_ON;

	(void)round;
	NO_UNROLL
	for (int i = 0; i < ELEMENTS_PER_ROUND && status == LOOP_ON; i++) {
		begin_turn();
		status = match_element(work);
	}
	return status;
}

// Returns true, false or ANSWER_UNKNOWN.
static __always_inline int matches_glob(const struct work *work, __u32 start, __u32 pattern,
					__u32 elements)
{
	const struct record_text *text = record_at(work, start);
	struct glob_match *glob = &work->scratch->glob;

	*glob = (struct glob_match){ .next = { start + sizeof *text, pattern },
				     .end = { start + sizeof *text + text->length,
					      pattern + elements * sizeof(struct glob_element) } };
	loop(GLOB_ROUNDS_MAX, match_elements, &(struct work){ work->scratch, work->record });
	if (glob->next.text != glob->end.text)
		return false;
	// Only a final star accepts whatever follows a cut.
	if (text->flags)
		return glob->after_star.text && glob->after_star.pattern == glob->end.pattern
			       ? true
			       : ANSWER_UNKNOWN;
	return glob->next.pattern == glob->end.pattern;
}
