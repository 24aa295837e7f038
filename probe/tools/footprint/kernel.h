// What function tracing needs of the running kernel: tracefs, and its functions as modules come and
// go.
#pragma once

#include "tools/footprint/blame.h"

struct kernel {
	int tracefs;
	struct symbols at_start; // never changes, so any thread may use it and `blame`
	struct blame_table blame;
	struct symbols reloaded; // empty until the modules change
	char *modules;
};

// Says why not, if this kernel will not trace functions. Close it after a failure too.
int kernel_open(struct kernel *kernel);
// Gives the kernel's functions as they are now. They are read again if the modules have changed.
int kernel_symbols(struct kernel *kernel, const struct symbols **symbols);
void kernel_close(struct kernel *kernel);
