#pragma once

#include "tools/footprint/kernel.h"
#include "tools/footprint/monitor.h"

// Makes one run, and ends whatever it started. Without a `kernel`, system calls alone are measured.
int measure_run(struct monitor *monitor, struct kernel *kernel, size_t run_number, struct run *run);
