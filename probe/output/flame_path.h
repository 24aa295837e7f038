// A row as a flame graph sees it: a path of frames, and a weight.
#pragma once

#include "output/summary.h"

// The frames are the key's values, and then its stack from the outermost function. A key that has
// neither is its probe. Returns false if the path has no frame at this depth.
bool flame_path_frame(const struct tuple *key, size_t depth, struct datum *frame);
wide_int flame_path_weight(const struct question *question, const struct summary_row *row);
