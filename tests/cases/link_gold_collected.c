// A guarded probe in a fixed-address program whose unused sections gold drops.
// build: gcc -O2 -fno-pie -no-pie -ffunction-sections -fuse-ld=gold -Wl,--gc-sections -o case "$SRC"
// probe: demo:hit(int n, char *text)
#include "guarded_steps.h"
