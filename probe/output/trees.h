// Puts the spans of a flow in order. They come as they end, and leave as trees, parents first.
#pragma once

#include "record/hit.h"

// Where a span stands in its tree.
struct tree_place {
	size_t depth;
	uint64_t dropped; // how many spans that were within it are missing
	// Only for depth 0:
	bool is_cut;
	bool is_rootless; // a span around this one has not ended
};

// `record` is valid until the call returns.
typedef void tree_handler(void *context, const void *record, const struct stack *stack,
			  const struct tree_place *place);

struct trees {
	// Set by the caller:
	uint64_t over_ns;
	uint64_t limit;		      // of trees; or 0
	size_t tree_bytes, all_bytes; // the most that one thread and all threads may hold
	tree_handler *handler;
	void *context;

	struct tree_thread *threads;
	size_t bytes;
	uint64_t root_count;
	uint64_t flushed_ns; // the last end of a span that has left without its root
	// Each span that is taken goes to the handler, or into one of these.
	uint64_t filtered, lost;
};

void trees_take(struct trees *trees, const struct hit *hit, size_t record_size);
// Hands over the spans that still wait for their root.
void trees_flush(struct trees *trees);
void trees_free(struct trees *trees);
