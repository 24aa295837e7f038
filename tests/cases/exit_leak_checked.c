// A program built with LeakSanitizer, which stops its own threads by ptrace when it exits.
// build: gcc -O2 -fsanitize=leak -o case "$SRC"
// probe: demo:hit(int n, char *text)
// x86 only: a cross compiler may lack the sanitizer's library
#include "guarded_steps.h"
