// Times in which a file's probes were not armed, so that hits may be in none of the totals.
#pragma once

#include "common/sink.h"

struct gap {
	char *file;
	const char *reason;
	uint64_t count, total_ns, longest_ns;
};

// One entry for each file and reason.
struct gaps {
	VEC(struct gap) entries;
};

// Continues the JSON summary with its "gaps", if there are any.
void gaps_write_json(struct sink *sink, const struct gaps *gaps);
