// A function's static variable, whose symbol clang names after the function.
// build: clang -O2 -o case "$SRC"
// probe: demo:hit
#include "symbol_steps.h"
