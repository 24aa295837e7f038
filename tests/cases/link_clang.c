// A guarded probe compiled by clang and linked by lld, with every symbol bound at the start.
// build: clang -O2 -fuse-ld=lld -Wl,-z,now -o case "$SRC"
// probe: demo:hit(int n, char *text)
#include "guarded_steps.h"
