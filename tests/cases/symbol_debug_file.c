// A stripped program whose symbols are in a debug file beside it.
// build: gcc -O2 -g -o case "$SRC" && objcopy --only-keep-debug case case.debug && strip case && objcopy --add-gnu-debuglink=case.debug case
// probe: demo:hit
#include "symbol_steps.h"
