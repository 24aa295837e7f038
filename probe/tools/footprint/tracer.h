// Finds the kernel functions that each service enters during one run. Once a function has been
// seen, it is muted for that service: ftrace stops tracing it, so the run gets cheaper as it goes
// on.
#pragma once

#include "tools/footprint/kernel.h"
#include "tools/footprint/monitor.h"

struct tracer;

// Fills the run's function lists. Call tracer_close whatever this returns.
int tracer_open(struct tracer **opened, struct kernel *kernel, const struct monitor *monitor,
		struct run *run);
// Tells ftrace of the threads in the monitor's last scan. Returns how many were new to it.
int tracer_add_threads(struct tracer *tracer);
// Reads what has been recorded so far. Call it before the tags of threads change, because a record
// is attributed by the tags that its thread has when the record is read.
void tracer_catch_up(struct tracer *tracer);
int tracer_switch(struct tracer *tracer, bool on);
// Call often: brings the lists up to date, and mutes what they hold.
int tracer_update(struct tracer *tracer);
// After switching off: completes the lists, and adds what was lost.
int tracer_collect(struct tracer *tracer);
void tracer_close(struct tracer *tracer);
