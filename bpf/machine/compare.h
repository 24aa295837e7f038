// Compares a text in the record with another, or with a glob.
#pragma once

#include "bpf/machine/state.h"

// The answer depends on what a cut has left out.
enum { ANSWER_UNKNOWN = -1 };

// Stops at the first word that differs.
static long compare_word(__u32 round, struct work *work)
{
	struct text_comparison *next = &work->scratch->comparison;

	(void)round;
	if (*(loose_u64 *)record_at(work, next->left) != *(loose_u64 *)record_at(work, next->right))
		return LOOP_DONE;
	next->left += 8;
	next->right += 8;
	return LOOP_ON;
}

// The two texts are the last in the record, and their headers are compared too. Returns true, false
// or ANSWER_UNKNOWN.
SUBPROGRAM int is_same_text(struct scratch *scratch, __u32 left, __u32 right)
{
	struct work work;

	if (!any_question_needs(FEATURE_COMPARE_TEXTS) || !work_in(&work, scratch))
		return false;
	scratch->comparison = (struct text_comparison){ left, right };
	loop((right - left) / 8, compare_word, &work);
	if (scratch->comparison.left != right)
		return false;
	return ((struct record_text *)record_at(&work, left))->flags ? ANSWER_UNKNOWN : true;
}

enum { GLOB_ROUNDS_MAX = 1 << 23 };

// After a mismatch, the last star takes one byte more, and the rest is tried again.
static long match_element(__u32 round, struct work *work)
{
	struct glob_match *glob = &work->scratch->glob;
	const __u8 *accepts = &control.constants[glob->next.pattern % CONSTANTS_SIZE];
	__u8 byte = *(__u8 *)record_at(work, glob->next.text);
	bool has_element = glob->next.pattern < glob->end.pattern,
	     has_byte = glob->next.text < glob->end.text;

	(void)round;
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

// Returns true, false or ANSWER_UNKNOWN.
SUBPROGRAM int matches_glob(struct scratch *scratch, __u32 start, __u32 pattern, __u32 elements)
{
	const struct record_text *text;
	struct glob_match *glob;
	struct work work;

	if (!any_question_needs(FEATURE_COMPARE_TEXTS) || !work_in(&work, scratch))
		return false;
	text = record_at(&work, start);
	glob = &scratch->glob;
	*glob = (struct glob_match){ .next = { start + sizeof *text, pattern },
				     .end = { start + sizeof *text + text->length,
					      pattern + elements * sizeof(struct glob_element) } };
	loop(GLOB_ROUNDS_MAX, match_element, &work);
	if (glob->next.text != glob->end.text)
		return false;
	// Only a final star accepts whatever follows a cut.
	if (text->flags)
		return glob->after_star.text && glob->after_star.pattern == glob->end.pattern
			       ? true
			       : ANSWER_UNKNOWN;
	return glob->next.pattern == glob->end.pattern;
}
