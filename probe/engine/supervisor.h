// The thread that follows the target and arms it, so that a stalled output holds up no process.
#pragma once

#include "engine/tracer.h"

// A reader of `output_fd` that goes away ends the run.
int supervisor_start(struct tracer *tracer, int output_fd);
// Ends the run if it still goes on, and returns its gaps. The supervisor disarms meanwhile.
const struct gaps *supervisor_account(struct tracer *tracer);
// Returns once all is disarmed. It is due after tracer_open, even if the supervisor never started.
void supervisor_stop(struct tracer *tracer);
// Sends SIGTERM to a launched command and what it has started.
void supervisor_end_command(struct tracer *tracer);
