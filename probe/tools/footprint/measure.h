#pragma once

#include "tools/footprint/census.h"
#include "tools/footprint/kernel.h"

// Makes one run, and ends whatever it started. Without a `kernel`, system calls alone are measured.
int measure_run(struct census *census, struct kernel *kernel, size_t run_number, struct run *run);
