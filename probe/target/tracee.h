// One thread under ptrace, for a moment. All calls for it must come from the thread that seized it.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct tracee {
	pid_t tid;
	int signal; // that it was about to take when it stopped, and takes when it goes on; or 0
	bool is_in_syscall;
	uint64_t ip;
};

// Makes the thread stop before its next instruction in user space. It fails under a debugger.
bool tracee_seize(pid_t tid);
// Waits for it to stop. Returns false if it has died.
bool tracee_wait(struct tracee *tracee);
// Lets it run until it is about to make another system call than mmap or mprotect. Returns false if
// it has stopped for some other reason first.
bool tracee_run_while_mapping(struct tracee *tracee);
// Discards its pending SIGTRAP, and makes it go on at the address of the breakpoint.
void tracee_undo_trap(struct tracee *tracee, uint64_t address);
// Returns false if it has died.
bool tracee_detach(const struct tracee *tracee);
