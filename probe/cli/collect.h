// The main thread's part of a run: it reads the ring and the tables, and feeds the report.
#pragma once

#include "engine/tracer.h"
#include "output/holdback.h"

struct run {
	const struct query *query;
	struct tracer tracer;
	struct report report;
	struct holdback holdback;
	uint64_t caught_up_ns, forgotten_ns;
	bool has_failed;
};

void collect_until_stopped(struct run *run);
// After the stop: reports what was still under way, and gives the final totals.
void collect_the_rest(struct run *run, struct totals *totals);
