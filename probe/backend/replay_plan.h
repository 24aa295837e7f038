// Plans questions at the sites of recordings, and refuses those that the recordings cannot answer.
#pragma once

#include "plan/plan.h"
#include "recording/recordings.h"
#include "source/search.h"

// For each site of each file, it sets where the site's plans start, or -1 if it has none.
int replay_plan_sites(struct plan *plan, const struct recordings *recordings, bool allows_unmatched,
		      int *const *first_plans);
// Says which pattern has matched no site of the recordings, if any, and then fails.
int replay_require_matches(struct search *search, const struct recordings *recordings);
