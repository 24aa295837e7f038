// What the running plan works on: its question's settings and counters, and its record.
//
// Where returns are hardened against speculation, each call costs about 10 ns, so a common hit
// runs inline and the rest is in subprograms. Loop state lives in the scratch, where the verifier
// does not follow it.
#pragma once

#include "bpf/machine/hooks.h"

// The compiler or else the verifier knows this, and removes the code that it rules out.
static __always_inline bool any_question_needs(__u32 features)
{
	return (ASSUMED_FEATURES & features) ||
	       ((POSSIBLE_FEATURES & features) && (settings.features & features));
}

// Whether the running plan needs one of the features.
static __always_inline bool plan_needs(const struct scratch *scratch, __u32 features)
{
	return any_question_needs(features) && (!IS_SHARED || (scratch->features & features));
}

// A struct plan_header or a struct step.
static __always_inline const void *step_at(__u32 index)
{
	return &control.steps[index % STEP_SLOTS];
}

static __always_inline struct question_control *question_of(const struct scratch *scratch)
{
	return &control.questions[IS_SHARED ? scratch->question % QUESTIONS_MAX : 0];
}

static __always_inline struct counters *counters_of(const struct scratch *scratch)
{
	return counters_at(IS_SHARED ? scratch->index * settings.question_count + scratch->question
				     : scratch->index);
}

#define COUNT(scratch, member)                                   \
	do {                                                     \
		struct counters *counted = counters_of(scratch); \
		if (counted)                                     \
			counted->member++;                       \
	} while (0)

static __always_inline struct stem *stem_of(const struct scratch *scratch)
{
	return &control.stems[scratch->pairing.stem % STEMS_MAX];
}

// All ones unless the number is 0. It has no branch, as that would multiply the verifier's work.
static __always_inline __u64 mask_if(__u32 number)
{
	__s64 negated = -(__s64)number;

	barrier_var(negated);
	return negated >> 63;
}

// A scratch and its record, both known not to be NULL.
struct work {
	struct scratch *scratch;
	void *record;
};

static __always_inline bool work_in(struct work *work, struct scratch *scratch)
{
	if (!scratch)
		return false;
	work->scratch = scratch;
	if (!(work->record = record_buffer()))
		return false;
	work->record += at_most(scratch->index, settings.scratch_count - 1) * settings.record_room;
	return true;
}

// The verifier wants room for the longest text past any such place. The records of all scratches
// share one buffer, so that only the last needs that much to spare.
static __always_inline void *record_at(const struct work *work, __u64 offset)
{
	return work->record + at_most(offset, settings.record_room);
}

static __always_inline void append_number(const struct work *work, __u64 value)
{
	*(loose_u64 *)record_at(work, work->scratch->cursor) = value;
	work->scratch->cursor += sizeof value;
}
