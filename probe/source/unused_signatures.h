// Finds the --sig files and declarations that match no probe, and what they may have meant.
#pragma once

#include "query/question.h"

// A zeroed one has seen no site.
struct unused_signatures {
	VEC(struct provider_file *) files;
	bool has_reported;
};

// For each site that the question wants.
void unused_signatures_observe(struct unused_signatures *unused, const struct question *question,
			       const struct usdt_file *file, const struct usdt_site *site);
// Call it once the target's files are known. It speaks only once, and not before a site was seen.
void unused_signatures_report(struct unused_signatures *unused);
void unused_signatures_free(struct unused_signatures *unused);
