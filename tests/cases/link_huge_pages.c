// A guarded probe in a program whose segments lie 2 MB apart, with code and headers in one.
// build: gcc -O2 -Wl,-z,max-page-size=0x200000,-z,noseparate-code -o case "$SRC"
// probe: demo:hit(int n, char *text)
#include "guarded_steps.h"
