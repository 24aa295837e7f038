// A function's parameters, in order, with their places.
#pragma once

#include "dwarf/scope.h"

// Those of the scope's innermost function, whose levels must not be empty. The caller frees the
// list in any case.
int parameters_read(const struct scope *scope, struct debug_function *function);
