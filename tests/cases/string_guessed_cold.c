// With no signature, text on pages that the program has not yet touched.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
#include "string_untouched.c" // NOLINT(bugprone-suspicious-include)
