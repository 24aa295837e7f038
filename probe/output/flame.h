// The boxes of a flame graph. Rows whose paths start alike share the boxes of those frames.
#pragma once

#include "output/view.h"

enum flame_kind {
	FLAME_ROOT,
	FLAME_FRAME,
	FLAME_REST, // stands for the frames on top of one box that are too narrow to get their own
};

struct flame_box {
	enum flame_kind kind;
	struct datum frame;	// it points into a row
	size_t rest_count;	// of a FLAME_REST
	size_t level;		// 0 for the root
	wide_int start, weight; // where it starts within the root's weight, and how wide it is
};

struct flame {
	VEC(struct flame_box) boxes; // the root first; none if no row has any weight
	size_t levels;
	size_t negative_rows; // which cannot be drawn
};

// A box takes about this many bytes of a picture, and its frame's text twice, up to FLAME_TEXT_MAX.
enum { FLAME_BOX_BYTES = 200, FLAME_TEXT_MAX = 1024 };

// Keeps the widest boxes that fit into `bytes`. Siblings are in the order of their first rows.
void flame_build(struct flame *flame, const struct view *view, size_t bytes);
void flame_free(struct flame *flame);
