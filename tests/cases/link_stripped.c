// A guarded probe in a program with no symbol table.
// build: gcc -O2 -o case "$SRC" && strip --strip-all case
// probe: demo:hit(int n, char *text)
#include "guarded_steps.h"
