// The time axis that all charts of a page share.
#pragma once

#include "common/memory.h"

#include <stdint.h>

enum { TIMELINE_COLUMNS_MAX = 200 };

struct timeline {
	uint64_t from_ns, length_ns;
	uint64_t step_ns; // of a column: 1, 2 or 5 times a power of ten
	size_t column_count;
};

struct timeline timeline_make(uint64_t from_ns, uint64_t to_ns);

// A time outside of the axis is in the nearest column.
static inline size_t timeline_column(const struct timeline *timeline, uint64_t time_ns)
{
	if (time_ns <= timeline->from_ns)
		return 0;
	return MIN((time_ns - timeline->from_ns) / timeline->step_ns, timeline->column_count - 1);
}
