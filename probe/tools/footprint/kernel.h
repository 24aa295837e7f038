// What function tracing needs of the running kernel: tracefs, and its functions as modules come and
// go.
#pragma once

#include "tools/footprint/call_filter.h"

struct kernel {
	int tracefs;
	struct symbols at_start; // this and the filter never change, so threads share them
	struct call_filter filter;
	struct symbols reloaded; // empty until the modules change
	char *modules;
};

// Fails if this kernel will not trace functions. Call kernel_close whatever this returns.
int kernel_open(struct kernel *kernel);
// Gives the kernel's functions as they are now. They are read again if the modules have changed.
int kernel_symbols(struct kernel *kernel, const struct symbols **symbols);
void kernel_close(struct kernel *kernel);
