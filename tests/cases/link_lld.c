// A guarded probe linked by lld, which packs two writable segments into one page of the file.
// build: gcc -O2 -fuse-ld=lld -o case "$SRC"
// probe: demo:hit(int n, char *text)
#include "guarded_steps.h"
