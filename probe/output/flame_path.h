// A row as a flame graph sees it: a path of frames, and a weight.
#pragma once

#include "output/summary.h"

// The frames are the key's values, and then its stack from the outermost function. A key that has
// neither is its probe. A call path has those of each of its spans, from the outermost. Returns
// false if the path has no frame at this depth.
bool flame_path_frame(const struct question *question, const struct summary_row *row, size_t depth,
		      struct datum *frame);
// The key that the frame at this depth is from; or NULL.
const struct tuple *flame_path_key(const struct question *question, const struct summary_row *row,
				   size_t depth);
wide_int flame_path_weight(const struct question *question, const struct summary_row *row);
