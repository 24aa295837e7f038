// Whether a process may be patched at all, and which of its threads can be stopped without harm.
#pragma once

#include "common/procfs.h"

// Why the process must keep its uprobes, as a phrase; or NULL.
const char *fitness_obstacle(pid_t pid);
// Its pid in its own namespace.
pid_t fitness_own_pid(pid_t pid);
bool fitness_shares_namespace(pid_t pid, const char *kind);
// Go runs code on stacks that have no room to spare.
bool fitness_is_go(int fd);
// A thread that is running, or in a call that the kernel can resume as if nothing had happened; or
// 0. Each `turn` prefers another.
pid_t fitness_choose_thread(pid_t pid, unsigned turn);
