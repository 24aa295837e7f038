// A guarded probe in a statically linked program.
// build: gcc -O2 -static -o case "$SRC"
// probe: demo:hit(int n, char *text)
#include "guarded_steps.h"
