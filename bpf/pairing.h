// How an END finds its START when there is no --key. Plain C, shared with user space.
//
// Nesting is wrong for coroutines and after an exception; an argument is wrong if it is an id at
// START and a status at END. So the handler follows every rule at once. While the rules agree, an
// END is paired in the kernel. Where they differ, it sends each rule's span and keeps evidence, and
// user space picks once it has seen what followed. Refuted rules drop out.
#pragma once

#include <linux/types.h>
#include <stdbool.h>

// Rule MARKS * i + j says that START's argument i equals END's argument j.
enum { MARKS = 3, RULE_FRAME = MARKS * MARKS, RULE_NESTING, RULE_COUNT };
enum { BY_FRAME = 1 << RULE_FRAME, BY_NESTING = 1 << RULE_NESTING, BY_ANY = (1 << RULE_COUNT) - 1 };

enum { STEMS_MAX = 512, CONCLUSIVE_WEIGHT = 64, MISSES_MAX = 4096 };

// What a rule did at the ENDs where it differed from nesting.
struct evidence {
	__u32 support; // it found a START that nesting still had open, or nesting found none
	__u32 stale;   // it found one that nesting had closed; a status can do that by chance
	__u32 fresh;   // it found one by a value that had not ended before, as an id does
	__u32 misses;  // it found none, as for a span that began before the run
	__u32 repeats; // it found none for a value that had ended before, as a status does
};

// What is known of the STARTs and ENDs that share a name stem.
struct stem {
	__u32 refuted, winner; // a bit for each rule
	__u32 has_nested;      // whether any of its STARTs has come while another was open
	__u32 has_frame_offset;
	__s32 frame_offset; // from START's stack pointer to END's
	struct evidence evidence[RULE_NESTING];
};

static inline __attribute__((always_inline)) __u32 rules_in_force(const struct stem *stem)
{
	return stem->winner ?: BY_ANY & ~stem->refuted;
}

static inline __attribute__((always_inline)) bool is_refuted(const struct evidence *evidence)
{
	return (evidence->repeats >= 2 && 2 * evidence->repeats >= evidence->support) ||
	       (evidence->misses >= MISSES_MAX &&
		evidence->misses / 8 > evidence->support + evidence->stale);
}

// Above 0, the rule explains the hits better than nesting does. Fresh values count twice, so that
// an id comes before a kind that many spans have.
static inline __attribute__((always_inline)) int evidence_weight(const struct evidence *evidence)
{
	if (evidence->repeats)
		return (int)(evidence->support - 2 * evidence->repeats);
	return (int)(evidence->support ? evidence->support + evidence->stale + evidence->fresh
				       : evidence->stale / 8);
}

enum { SCHEMA_DISPUTE = 0xffff };

// The ring's record for an END on which the rules differ; the spans that they found follow it.
// Each mask has the rules for which the END came to that.
struct dispute {
	__u16 schema; // SCHEMA_DISPUTE
	__u16 question, stem;
	__u16 unmatched, filtered, doubtful, dropped, unsent;
};
