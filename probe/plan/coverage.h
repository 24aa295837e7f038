// Whether the sites so far have all that a question names. A name or an argument that one site
// lacks is no mistake, as long as another site has it.
#pragma once

#include "plan/check.h"

struct coverage {
	const struct question *question;
	struct widest_site *widest; // for each of the question's patterns
	struct stage_coverage {
		const struct widest_site *example; // NULL until the stage was checked at a site
		node_list missing_names;	   // those that every site has lacked
		char *hint; // what the debug data of the first site offers, or why it has none; or
			    // NULL
	} stages[STAGE_COUNT];
};

void coverage_init(struct coverage *coverage, const struct question *question);
void coverage_free(struct coverage *coverage);

// For each pattern that matches the site.
void coverage_add_site(struct coverage *coverage, size_t pattern_index, const struct site *site);
// For each stage that was checked at such a site.
void coverage_add_absent(struct coverage *coverage, size_t pattern_index, enum stage stage,
			 const struct site *site, const node_list *absent_names);
// Reports the first signature or name that fits no site.
int coverage_check(const struct coverage *coverage);
