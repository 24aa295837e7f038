// Finds the --sig files and declarations that match no probe, and what they may have meant.
#pragma once

#include "query/question.h"

// For each site that a question wants.
void unused_signatures_observe(const signature_list *list, const struct usdt_file *file,
			       const struct usdt_site *site);
// Call it once the target's files are known. It speaks only once, and not before a site was seen.
void unused_signatures_report(const question_list *questions);
