// Checks that a record from a window is one that the step machine could have made there, as
// record/hit.c and the outputs rely on that.
#pragma once

#include "stub/state.h"

bool record_check_whole(struct stubs *stubs, struct window *window, uint32_t size,
			uint64_t time_ns);

// The pid that a hit from this window is to have, if it says that it has this one.
uint32_t record_checked_pid(const struct stubs *stubs, struct window *window, uint32_t pid);

static inline void record_bound_time(struct record *record, const struct stubs *stubs,
				     uint64_t latest_ns)
{
	record->time_ns = MAX(stubs->start_ns, MIN(record->time_ns, latest_ns));
}

// Returns whether the outputs can take the record after stubs->entry, whose hit came at `time_ns`.
// It counts a sound one, and salts its key.
static inline bool record_accept(struct stubs *stubs, struct window *window, uint32_t size,
				 uint64_t time_ns)
{
	struct record *record = (void *)(stubs->entry + 1);
	struct fixed_layout layout = stubs->fixed_layouts[record->schema];

	if (!size || size != layout.size || record->rules || record->pid != (uint32_t)window->pid)
		return record_check_whole(stubs, window, size, time_ns);
	record_bound_time(record, stubs, time_ns);
	window->delivered[layout.question]++;
	return true;
}
