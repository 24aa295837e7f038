// A guarded probe in a static program linked by lld, where no loader runs first.
// build: gcc -O2 -static -fuse-ld=lld -o case "$SRC"
// probe: demo:hit(int n, char *text)
#include "guarded_steps.h"
