// Tells the hooks on the scheduler while a thread is inside a span whose sleeps are wanted.
//
// It compares the thread's stored spans before and after a hit, and so holds for every way in which
// spans pair or are dropped.
#pragma once

#include "bpf/machine/span_store.h"

// A START that was filtered is stored too, with no size. A recorder stores none.
static __always_inline bool has_open_span(const struct scratch *scratch)
{
	const struct span *innermost =
		any_question_needs(FEATURE_RECORD) ? NULL : find_open(scratch, PAIR_KEY(scratch));

	return innermost && (innermost->size | innermost->outer_id);
}

SUBPROGRAM int remember_if_inside(struct scratch *scratch)
{
	if (any_question_needs(FEATURE_SLEEPS) && scratch)
		scratch->pairing.was_inside = has_open_span(scratch);
	return 0;
}

SUBPROGRAM int report_if_inside(struct scratch *scratch, __u32 role)
{
	if (any_question_needs(FEATURE_SLEEPS) && scratch)
		count_open_stems(scratch, has_open_span(scratch) - (int)scratch->pairing.was_inside,
				 role == ROLE_START);
	return 0;
}
