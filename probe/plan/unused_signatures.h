// Finds the --sig files and declarations that match no probe, and what they may have meant.
#pragma once

#include "query/signature.h"

// For each site that the query wants.
void unused_signatures_observe(const signature_list *list, const struct usdt_file *file,
			       const struct usdt_site *site);
void unused_signatures_report(const signature_list *list);
