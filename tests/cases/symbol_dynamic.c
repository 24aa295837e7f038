// A stripped program that exports one of its variables.
// build: gcc -O2 -rdynamic -o case "$SRC" && strip case
// probe: demo:hit
// null allowed: arg2 arg3
#include "symbol_steps.h"
