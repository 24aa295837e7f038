// Gives a site's arguments their names and types, from the signature that fits it.
#pragma once

#include "plan/source.h"
#include "query/query.h"

bool pattern_names_probe(const struct pattern *pattern, const char *provider, const char *name,
			 bool is_tracepoint);
// The first pattern that names this probe, or NULL.
const struct pattern *plan_pattern_for(const struct query *query, const char *provider,
				       const char *name, bool is_tracepoint);
// Describes a USDT site, typed by the pattern's own signature, the user's files or a built-in one.
// One of the user's that disagrees with the note is passed over, and stderr says so once.
void plan_describe(const struct query *query, const struct pattern *pattern, struct usdt_file *file,
		   const struct usdt_site *site, struct source *source);
// Reports the --sig files and declarations that matched none of the probes described so far. Call
// it once the target's files are known. It speaks only once, and not before a site was described.
void plan_report_unused_signatures(const struct query *query);
