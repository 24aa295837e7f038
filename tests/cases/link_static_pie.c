// A guarded probe in a static program that relocates itself.
// build: gcc -O2 -static-pie -o case "$SRC"
// probe: demo:hit(int n, char *text)
#include "guarded_steps.h"
