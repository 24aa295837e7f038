// A thread that was preempted just behind a jump is still on its way to the stub, or back from it.
#pragma once

#include <sys/types.h>

// Returns once each thread of the process has slept or has run for a while, or it loses patience.
void progress_await(pid_t pid);
