// Takes a run's records and rows to the output that the query asks for.
#pragma once

#include "output/slowest.h"
#include "output/summary.h"

struct report {
	const struct query *query;
	struct decoder decoder;
	struct sink sink;
	struct timestamps timestamps;
	struct lines *lines;
	struct perfetto *perfetto;
	struct slowest slowest;
	uint64_t shortest_span_ns; // that is still of use
	struct summary summary;
	struct top *top;
	uint64_t last_ns;
	uint64_t streamed; // hits or spans
};

int report_open(struct report *report, const struct query *query, const struct site *sites);
void report_hit(struct report *report, const struct hit *hit, size_t record_size);
// Writes what has gathered: a summary's rows, or the slowest spans.
void report_interval(struct report *report, struct totals totals, bool is_last);
// Ends the output, and moves what it could not take from delivered to lost. With NULL for a run
// that never started, it only closes.
int report_close(struct report *report, struct totals *totals);
