// What `list` prints.
#pragma once

#include "common/sink.h"
#include "elf/usdt.h"
#include "plan/source.h"

// One JSON object for a site, or with no site for a tracepoint.
void listing_json(struct sink *sink, const char *path, const struct usdt_site *site,
		  const struct source *source);
// A line for a probe: its name and its arguments as a signature, and then remarks as a comment.
void listing_text(struct sink *sink, const struct source *source, size_t site_count,
		  bool has_semaphore);
