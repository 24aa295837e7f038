// One thread under ptrace, for a moment. All calls for it must come from the thread that seized it,
// and none of them waits.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct tracee {
	pid_t tid;
	enum {
		STOP_NOT_YET,
		STOP_DEAD,
		STOP_INTERRUPTED,	// or by job control
		STOP_WHILE_MAPPING,	// around mmap, munmap or mprotect, or for a signal
		STOP_BEFORE_OTHER_CALL, // than those three
	} stop;
	int signal; // that it was about to take when it stopped, and takes when it goes on; or 0
	uint64_t ip;
};

// Makes the thread stop before its next instruction in user space. It fails under a debugger.
bool tracee_seize(pid_t tid);
// Finds out whether it has stopped, and where.
void tracee_look(struct tracee *tracee);
// Lets it run to its next signal, or also to the next start or end of a system call.
void tracee_resume(struct tracee *tracee, bool stops_at_calls);
// If it has stopped for a SIGTRAP, discards that, and makes it go on at the breakpoint's address.
// Without an address, it discards a SIGSEGV.
void tracee_undo_trap(struct tracee *tracee, uint64_t address);
// Returns false if it has been killed.
bool tracee_detach(const struct tracee *tracee);
