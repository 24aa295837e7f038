// The shape of a recorded struct or array. Its numbers and texts are its leaves, which a hit has
// one after the other as in record/parts.h.
#pragma once

#include "recording/types.h"

// At all depths.
enum { WHOLE_PARTS_MAX = 128 };

struct recorded_part {
	char *name;		 // of a member; else NULL
	const struct type *type; // of a leaf; else NULL
	bool is_array, is_cut;
	VEC(struct recorded_part) parts;
};

void part_encode(struct sink *message, unsigned field, const struct recorded_part *part);
// NULL if the message is bad.
struct recorded_part *whole_decode(struct recorded_types *types, struct wire message);
size_t part_leaf_count(const struct recorded_part *part);
// It frees the names, but no type. NULL is fine.
void whole_free(struct recorded_part *whole);
