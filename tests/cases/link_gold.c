// A guarded probe linked by gold.
// build: gcc -O2 -fuse-ld=gold -o case "$SRC"
// probe: demo:hit(int n, char *text)
#include "guarded_steps.h"
