// Whether the sites so far have all that a question names. A name or an argument that one site
// lacks is no mistake, as long as another site has it.
#pragma once

#include "plan/check.h"

struct coverage {
	const struct question *question;
	struct widest_site *widest; // for each of the question's patterns
	bool has_seen_names;
	node_list missing_names; // those that every site has lacked
};

void coverage_init(struct coverage *coverage, const struct question *question);
void coverage_free(struct coverage *coverage);

// For each pattern that matches the site.
void coverage_add_site(struct coverage *coverage, size_t pattern_index, const struct site *site);
// For each site at which the whole question was checked.
void coverage_add_absent(struct coverage *coverage, const node_list *absent_names);
// Reports the first signature or name that fits no site.
int coverage_check(const struct coverage *coverage);
