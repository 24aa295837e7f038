// Runs a command under ptrace, which holds it at each exec and each new library while we arm it.
// If we die, the kernel lets it go on.
#pragma once

#include "query/query.h"

struct launch {
	// Set by the caller. `arm` is called while a thread that may have new code is held; if it
	// fails, that thread stays held. `leaving` gives the pid of one that is to be let go, or 0.
	int (*arm)(void *context);
	pid_t (*leaving)(void *context, pid_t thread);
	void *context;

	pid_t pid;
	int release_fd; // the child waits until this is closed
	int events_fd;	// readable when launch_continue has work
	bool has_execed, is_reaped, is_over;
	int status; // as a shell would give it
};

// Forks the child, which waits. Call before there are other threads.
int launch_prepare(struct launch *launch, const struct target *target);
// These two belong to one thread; when that ends, the command runs on untraced.
int launch_release(struct launch *launch);
// Lets each stopped thread go on.
void launch_continue(struct launch *launch);
// Ends the command with this signal if it still runs.
void launch_end(struct launch *launch, int signal);
