// Whether a process is alive, and whether we may look into it.
#pragma once

#include "target/target.h"

// A thread that is neither dead nor dying, the first one if possible; or 0.
pid_t process_live_thread(pid_t pid);
// Fails, and says why, unless each pid that the user has typed is that of a live process.
int process_check_all(const struct target *target);
// Says why /proc/PID could not be read, and returns that negative errno.
int process_refuse(pid_t pid, int error);
// 0 if the thread is gone.
pid_t process_of_thread(pid_t thread);
// Opens the thread's root directory.
int process_open_root(pid_t thread);
bool thread_is_under_ptrace(pid_t thread);
// As a child of vfork does until it calls exec.
bool process_shares_memory(pid_t pid, pid_t other);
bool process_has_exited(int pidfd);
// Returns whether it has exited by then.
bool process_await_exit(int pidfd, int limit_ms);
