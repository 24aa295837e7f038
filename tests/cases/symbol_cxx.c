// Variables with mangled names.
// build: gxx -O2 -o case "$SRC"
// probe: demo:hit
#include "symbol_steps.h"
