// Whether a process may be patched at all.
#pragma once

#include "common/procfs.h"

// Why the process must keep its uprobes, as a phrase; or NULL.
const char *fitness_obstacle(pid_t pid);
// Its pid in its own namespace.
pid_t fitness_own_pid(pid_t pid);
bool fitness_shares_namespace(pid_t pid, const char *kind);
// Go runs code on stacks that have no room to spare.
bool fitness_is_go(int fd);
// The rest of the line of /proc/PID/status that starts so, or an empty one.
const char *fitness_status_field(const char *status, const char *name);
