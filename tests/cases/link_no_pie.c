// A guarded probe in a fixed-address program, where addresses are far from file offsets.
// build: gcc -O2 -fno-pie -no-pie -o case "$SRC"
// probe: demo:hit(int n, char *text)
#include "guarded_steps.h"
