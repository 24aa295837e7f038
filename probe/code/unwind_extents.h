// The functions that .eh_frame describes, which stripping leaves in place.
#pragma once

#include "code/code.h"

void unwind_extents_read(extent_list *extents, const struct image *image);
