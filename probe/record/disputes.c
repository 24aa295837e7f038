#include "record/disputes.h"

#include <stddef.h>

static uint16_t choose_rule(const struct stem *stem)
{
	enum { CONVINCING_WEIGHT = 16, MISSES_FOR_CHANCE = 32 };
	const struct evidence *best = NULL;
	uint32_t finds;

	if (stem->winner)
		return stem->winner;
	for (int rule = 0; rule < RULE_NESTING; rule++)
		if ((rules_in_force(stem) >> rule & 1) &&
		    evidence_weight(&stem->evidence[rule]) > (best ? evidence_weight(best) : 0))
			best = &stem->evidence[rule];
	if (!best)
		return BY_NESTING;
	finds = best->support + best->stale;
	if (best->misses / MISSES_FOR_CHANCE >= finds)
		return BY_NESTING;
	// A few finds beside as many misses may be chance, or spans from before the run.
	if (evidence_weight(best) < CONVINCING_WEIGHT && best->misses >= finds)
		return 0;
	return 1 << (best - stem->evidence);
}

void disputes_choose_rules(struct disputes *disputes)
{
	for (size_t i = 0; i < STEMS_MAX; i++)
		disputes->chosen[i] = choose_rule(&disputes->stems[i]);
}

bool disputes_accept(const struct disputes *disputes, uint32_t stem, uint16_t rules)
{
	return disputes->chosen[stem % STEMS_MAX] & rules;
}

void disputes_settle(struct disputes *disputes, const struct dispute *dispute)
{
	uint16_t rule = disputes->chosen[dispute->stem % STEMS_MAX];
	struct totals *totals = &disputes->totals[dispute->question];
	uint64_t *outcomes = totals->outcomes;

	if (rule & dispute->unmatched)
		totals->unmatched_ends++;
	else
		totals->unmatched_starts--;
	outcomes[OUTCOME_FILTERED] += !!(rule & (dispute->unmatched | dispute->filtered));
	outcomes[OUTCOME_DOUBTFUL] += !rule || (rule & dispute->doubtful);
	outcomes[OUTCOME_SPAN_DROPPED] += !!(rule & dispute->dropped);
	outcomes[OUTCOME_RING_FULL] += !!(rule & dispute->unsent);
}
