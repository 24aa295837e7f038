// A function's static variable, whose symbol gcc gives a numbered name.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
#include "symbol_steps.h"
