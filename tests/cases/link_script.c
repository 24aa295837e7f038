// A guarded probe in a program that a script starts with exec.
// build: gcc -O2 -o program "$SRC" && printf '#!/bin/sh\nexec ./program\n' >case && chmod +x case
// probe: demo:hit(int n, char *text)
// launch only: the program may arrive after the tracer
#include "guarded_steps.h"
