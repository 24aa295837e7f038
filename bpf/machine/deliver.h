// The end of a hit: into the ring, or into a row of the table.
#pragma once

#include "bpf/machine/table.h"

// The run stops when the last of its questions reaches its limit.
static __always_inline bool count_toward_limit(const struct scratch *scratch)
{
	struct question_control *question = question_of(scratch);
	__u64 before = __sync_fetch_and_add(&question->limited_count, 1);

	if (before + 1 == question->limit &&
	    __sync_fetch_and_add(&control.finished_count, 1) + 1 == settings.question_count) {
		control.is_stopped = true;
		ring_wake_for_stop();
	}
	return before < question->limit;
}

// -n counts the trees of flow, and not their spans.
static __always_inline bool is_limited(const struct scratch *scratch, __u64 value)
{
	return plan_needs(scratch, FEATURE_LIMIT) &&
	       (!plan_needs(scratch, FEATURE_TREES) ||
		(!scratch->extras[EXTRA_DEPTH] && value >= question_of(scratch)->over_ns));
}

// User space has its sleeps, and so must count it too.
static __always_inline bool has_sleeps(const struct scratch *scratch)
{
	return plan_needs(scratch, FEATURE_SLEEPS) && scratch->extras[EXTRA_SLEEPING];
}

static __always_inline enum outcome deliver(const struct work *work, __u64 value, bool is_signed)
{
	if (is_limited(work->scratch, value) && !count_toward_limit(work->scratch))
		return OUTCOME_PAST_LIMIT;
	if (plan_needs(work->scratch, FEATURE_PAIR) &&
	    value < question_of(work->scratch)->shortest_span_ns)
		return OUTCOME_FILTERED;
	if (plan_needs(work->scratch, FEATURE_KEY) && !plan_needs(work->scratch, FEATURE_STREAM) &&
	    !has_sleeps(work->scratch) &&
	    (!plan_needs(work->scratch, FEATURE_STACK) || mix_stack_if_behind(work->scratch)))
		return count_in_row(work, value, is_signed);
	// Without the first test, a variant that never streams would keep the code to do so.
	return any_question_needs(FEATURE_STREAM | FEATURE_STACK | FEATURE_SLEEPS) &&
			       emit_record(work, value, BUCKET_UNCOUNTED)
		       ? OUTCOME_DELIVERED
		       : OUTCOME_RING_FULL;
}
