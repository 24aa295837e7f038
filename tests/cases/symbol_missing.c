// A stripped program, whose other arguments must still be right.
// build: gcc -O2 -o case "$SRC" && strip case
// probe: demo:hit
// null allowed: arg1 arg2 arg3
#include "symbol_steps.h"
