// Decides which sites a query wants, and what the handler is to do at each. Needs no kernel.
#pragma once

#include "plan/builder.h"
#include "plan/site.h"
#include "query/query.h"

enum { SITES_MAX = STEPS_MAX / 2 };

struct pattern_progress {
	size_t most_arguments; // at any site
	char *argument_names;  // of the first site, for messages
};

struct plan {
	const struct query *query;
	struct pattern_progress *progress; // for each pattern
	// Each site's header and steps. They work wherever they are placed, and may be taken out.
	step_list steps;
	struct constants constants;
	// One for all the sites that have the same label and fields. It never moves, so that the
	// reader's thread can use it while sites are added.
	struct site *sites;
	size_t site_count;
	struct numbered *layouts, *site_ids, *stems, *guesses;
};

void plan_init(struct plan *plan, const struct query *query);
void plan_free(struct plan *plan);

// Adds a source that some pattern names. Returns the index of its first step, or -1.
int plan_add(struct plan *plan, const struct source *source, struct problem *problem);

// Whether each name and signature of the query fits at least one of the sites so far.
int plan_check(const struct plan *plan, struct problem *problem);
