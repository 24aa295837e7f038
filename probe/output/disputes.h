// Settles the ENDs on which the handler's pairing rules differ; see bpf/pairing.h.
#pragma once

#include "engine/totals.h"

struct disputes {
	const struct stem *stems;   // shared with the handler
	uint16_t chosen[STEMS_MAX]; // the bit of each stem's rule; 0 if that is in doubt
	struct totals outcomes;
	uint64_t pairs;
};

// Chooses for each stem the rule that explains its hits best so far.
void disputes_choose_rules(struct disputes *disputes);
// Whether the chosen rule is among those that found a span.
bool disputes_accept(const struct disputes *disputes, uint32_t stem, uint16_t rules);
// Counts what became of the END, unless that is a span.
void disputes_settle(struct disputes *disputes, const struct dispute *dispute);
void disputes_add_to(const struct disputes *disputes, struct totals *totals);
