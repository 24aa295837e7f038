// Processes that finish their work even if we are killed. A SIGKILL for our pid, our name or our
// process group does not reach them, and they block all other signals.
#pragma once

#include <sys/types.h>

// Calls the function in up to `count` processes at once, and waits for them. They share our memory,
// our descriptors and the caller's errno. If none can be started, the caller runs the function.
//
// The function may outlive every thread of ours, so it must take no lock, not even malloc's.
void workers_run(size_t count, int (*function)(void *argument), void *argument);

// Like fork, for a worker with its own copy of everything. Returns its pid, or 0 in the worker.
pid_t worker_fork(const char *name);
