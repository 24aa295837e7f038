// A stripped program whose symbols are in the .debug folder.
// build: gcc -O2 -g -o case "$SRC" && mkdir .debug && objcopy --only-keep-debug case .debug/symbols && strip case && objcopy --add-gnu-debuglink=.debug/symbols case
// probe: demo:hit
#include "symbol_steps.h"
