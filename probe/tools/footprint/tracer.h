// The functions of one run. Each that a service enters is noted, and then traced no more for it.
#pragma once

#include "tools/footprint/census.h"
#include "tools/footprint/kernel.h"

struct tracer;

// Fills the run's function lists. Call tracer_close whatever this returns.
int tracer_open(struct tracer **opened, struct kernel *kernel, const struct census *census,
		struct run *run);
// Tells ftrace of the threads in the census's last scan. Returns how many were new to it.
int tracer_add_threads(struct tracer *tracer);
// Reads what has been recorded so far, as is due before threads change service.
void tracer_catch_up(struct tracer *tracer);
int tracer_switch(struct tracer *tracer, bool on);
// Call often: brings the lists up to date, and mutes what they hold.
int tracer_tend(struct tracer *tracer);
// After switching off: completes the lists, and adds what was lost.
int tracer_collect(struct tracer *tracer);
void tracer_close(struct tracer *tracer);
