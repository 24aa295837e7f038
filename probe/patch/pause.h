// Stops one thread of a process so that it notices nothing.
//
// ptrace stops a thread as a signal would, and that cuts short a call that is half done, such as a
// large write. So only a thread that sleeps in a call which the kernel can resume is interrupted.
// One that runs is stopped by a timer that fires only in user space, with a signal that it ignores.
#pragma once

#include "common/procfs.h"

struct pause {
	pid_t pid, thread;
	int signal; // of the timer, or 0
};

// A thread that is running, or sleeps in such a call; or 0. Each `turn` prefers another.
pid_t pause_choose_thread(pid_t pid, unsigned turn);
// Seizes the thread, and has it stop. Returns -EPERM if we may not, and -EAGAIN if there was no
// moment for it. The calling thread's end lets it go in any case.
int pause_begin(struct pause *pause);
