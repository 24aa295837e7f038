// What `list` prints.
#pragma once

#include "common/sink.h"
#include "output/variable_listing.h"
#include "source/source.h"

// One JSON object for a site. `path` is its file, or NULL for a tracepoint.
void listing_json(struct sink *sink, const char *path, const struct site *site,
		  const struct variable_listing *variables);
// A line for a probe: its name and its arguments as a signature, and then remarks as a comment.
void listing_text(struct sink *sink, const struct site *site, size_t site_count, bool has_semaphore,
		  const struct variable_listing *variables);
