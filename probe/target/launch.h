// Runs a command as our child, as a shell would have. It is under no ptrace: like any other target,
// it is only held for a moment when it forks or loads code (holds.h).
#pragma once

#include "target/target.h"

#include <stdint.h>

struct launch {
	pid_t pid;
	int pidfd;
	int release_fd; // the child waits until this is closed
	bool is_released, is_reaped;
	int stop_signal;	// by which we have last stopped along with it
	uint64_t stop_check_ns; // when launch_check_stop is due; or 0
	// How it has ended. Both stay 0 if it died of launch_end's signal.
	int exit_code, fatal_signal;

	// The command line's signal handling sets these.
	_Atomic int passed_signal; // the last one that asked the command to end
	_Atomic bool was_asked_to_suspend;
	void (*suspend)(int signal); // stops us, and returns once we are continued
};

// Forks the child, which waits. Call before there are other threads.
int launch_prepare(struct launch *launch, const struct target *target);
void launch_release(struct launch *launch);
// Call after SIGCHLD. Takes the command's exit, and stops us along with it, so that the shell sees
// the job stop.
void launch_update(struct launch *launch);
// Stops us again if that is due and the command is still stopped.
void launch_check_stop(struct launch *launch);
// Ends the command with this signal if it still runs.
void launch_end(struct launch *launch, int signal);
// Waits for the command to end by itself.
void launch_wait(struct launch *launch);
