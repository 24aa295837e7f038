// A guarded probe in a program that is run as the loader's argument.
// build: gcc -O2 -o program "$SRC" && printf '#!/bin/sh\nexec %s ./program\n' "$(readelf -l program | sed -n 's/.*interpreter: \(.*\)]/\1/p')" >case && chmod +x case
// probe: demo:hit(int n, char *text)
// launch only: the program may arrive after the tracer
#include "guarded_steps.h"
