// Settles the ENDs on which the handler's pairing rules differ; see bpf/pairing.h.
#pragma once

#include "record/totals.h"

struct disputes {
	const struct stem *stems;   // shared with the handler
	uint16_t chosen[STEMS_MAX]; // the bit of each stem's rule; 0 if that is in doubt
	// For each question, what is to be added to the handler's totals. A START that has found
	// its END here is taken off the unmatched ones.
	struct totals *totals;
};

// Chooses for each stem the rule that explains its hits best so far.
void disputes_choose_rules(struct disputes *disputes);
// Whether the chosen rule is among those that found a span.
bool disputes_accept(const struct disputes *disputes, uint32_t stem, uint16_t rules);
// Counts what became of the END, unless that is a span.
void disputes_settle(struct disputes *disputes, const struct dispute *dispute);
