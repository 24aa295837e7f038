// A debug file from another build, whose addresses must not be believed.
// build: gcc -O2 -g -o case "$SRC" && objcopy --only-keep-debug case case.debug && strip case && objcopy --add-gnu-debuglink=case.debug case && gcc -O2 -g -static -o case.debug "$SRC"
// probe: demo:hit
// null allowed: arg1 arg2 arg3
#include "symbol_steps.h"
