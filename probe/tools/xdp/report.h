// The counters of each XDP action as text, JSON or Prometheus metrics.
#pragma once

#include "common/sink.h"
#include "tools/xdp/command.h"
#include "tools/xdp/packet.h"

// Tallies at one moment: first the sum, then each CPU's if those are to be shown.
struct reading {
	struct xdp_tally *tallies;
	size_t count;
	uint64_t elapsed_ns;
};

// Totals are those of `now`; rates are for the time since `before`.
void report(struct sink *sink, enum format format, const char *device, const struct reading *now,
	    const struct reading *before);
