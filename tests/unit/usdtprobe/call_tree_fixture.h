// Random trees of spans, as the hits that the handler would send for them.
#pragma once

#include "record/hit.h"

struct fake_span {
	struct record record;
	uint64_t duration_ns, nested_ns;
	size_t index, depth, root;
	long parent; // its index; or -1
	uint64_t name;
};

struct fake_calls {
	unsigned seed;
	uint64_t now_ns;
	VEC(struct fake_span) spans; // parents first
	VEC(size_t) ends;	     // their indexes, in the order in which they end
};

// Adds a tree of `size` spans, of which each has one of `name_count` names.
void fake_calls_add_tree(struct fake_calls *calls, uint32_t tid, size_t size, unsigned name_count);
// The hit's bytes are the span, and its one field is the name. It lasts until the next call.
const struct hit *fake_calls_hit(const struct fake_span *span);
void fake_calls_free(struct fake_calls *calls);
