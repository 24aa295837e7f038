// Updates a tracer in a thread of its own, so that a stalled output never holds up the target.
#pragma once

#include "engine/tracer.h"

// Returns an exit status. The run also ends when nothing reads `output_fd` any more.
int supervisor_start(struct tracer *tracer, int output_fd);
// Disarms everything, and ends a launched command that still runs. Due even if nothing started.
void supervisor_stop(struct tracer *tracer);
