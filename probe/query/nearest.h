// The probes most like a pattern, to suggest should it match none.
#pragma once

#include "query/pattern.h"

enum { NEAREST_COUNT = 3 };

// A zeroed one has seen no probe.
struct nearest {
	bool has_match;
	char *labels[NEAREST_COUNT]; // best first
	size_t distances[NEAREST_COUNT];
	char *description;
};

// Returns whether the pattern matches this probe.
bool nearest_offer(struct nearest *nearest, const struct pattern *pattern, const char *provider,
		   const char *name);
// " (nearest: a:b, a:c)", or "".
const char *nearest_describe(struct nearest *nearest);
void nearest_free(struct nearest *nearest);
