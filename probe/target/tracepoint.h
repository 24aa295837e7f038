// Kernel tracepoints, described like probe sites.
#pragma once

#include "plan/source.h"
#include "query/query.h"

// The source lives for the call. `id` is what perf_event_open takes.
typedef int tracepoint_handler(void *context, const struct source *source, int id);

// Calls the handler once for each tracepoint that a pattern names, until it fails. A pattern that
// names none is a failure too.
int tracepoints_each(const struct query *query, tracepoint_handler *handler, void *context);
