// Adds up the self time of spans by their call path, for flame graphs.
#pragma once

#include "output/summary.h"

// Spans that are within the same spans, and have the same key.
struct call_path {
	struct summary_row row; // its key is that of the innermost span, and its sum the self time
	const struct call_path *caller; // NULL for the outermost
	const struct call_path *jump;	// a further caller, by which any is found in few steps
	size_t depth;
	struct call_frame *frame;
};

struct call_paths {
	const struct question *question; // set by the caller

	struct index frames, paths;
	size_t frames_after_sweep;
	struct call_thread *threads, *last_thread;
	size_t waiting_count; // how many calls all threads have room for
	// Each span that is taken ends up in one of these.
	uint64_t counted, filtered, without_room;
};

void call_paths_take(struct call_paths *paths, const struct hit *hit);
// Like summary_rows; each row is that of a call_path. Spans whose callers have not ended yet count
// without them.
row_list call_paths_rows(struct call_paths *paths, size_t most, size_t *row_count);
// Frees the rows and all else. The counts stay, and more spans may follow.
void call_paths_clear(struct call_paths *paths);

// The path itself, or its caller at this depth.
const struct call_path *call_path_at(const struct call_path *path, size_t depth);
