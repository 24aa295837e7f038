// The counts so far, on stderr: one line that is redrawn on a terminal, or else a line now and
// then.
#pragma once

#include "tools/footprint/monitor.h"

struct progress {
	uint64_t started_ns, next_ns;
	bool is_redrawn;
};

void progress_start(struct progress *progress, const struct request *request, size_t run_number);
void progress_update(struct progress *progress, const struct monitor *monitor,
		     const struct run *run);
void progress_end(const struct progress *progress);
