#include "page/timeline.h"

struct timeline timeline_make(uint64_t from_ns, uint64_t to_ns)
{
	static const unsigned factors[] = { 1, 2, 5 };
	uint64_t length_ns = to_ns - MIN(from_ns, to_ns);

	for (uint64_t power = 1;; power *= 10) {
		for (size_t i = 0; i < LENGTH(factors); i++) {
			uint64_t step_ns = factors[i] * power;

			if (length_ns / step_ns < TIMELINE_COLUMNS_MAX)
				return (struct timeline){ from_ns, length_ns, step_ns,
							  length_ns / step_ns + 1 };
		}
	}
}
