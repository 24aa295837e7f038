// Runs a command as our child, as a shell would have. It is under no ptrace: like any other target,
// it is only held for a moment when it forks or loads code (holds.h).
#pragma once

#include "target/target.h"

struct launch {
	pid_t pid;
	int pidfd;
	int release_fd; // the child waits until this is closed
	bool is_released, is_reaped;
	int stop_signal; // while we have stopped along with it; else 0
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
// Call a while after that stop has ended. It may have been a task event that resumed us, not the
// shell.
void launch_stop_again(struct launch *launch);
// Ends the command with this signal if it still runs.
void launch_end(struct launch *launch, int signal);
// Waits for the command to end by itself.
void launch_wait(struct launch *launch);
