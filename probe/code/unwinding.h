// Finds the code that takes a thread out of calls without a return: that of an exception, a longjmp
// or a Go panic. A breakpoint there tells which frames are gone.
#pragma once

#include "code/points.h"

// Whether points_at_unwinding may find any. It is quick, and needs no code.
bool unwinding_is_among(const struct function_symbols *symbols);
// Fills in `points`, which must be freed. The frame of each is the outermost that is gone.
void points_at_unwinding(struct points *points, struct code *code,
			 const struct function_symbols *symbols);
