// Runs a command under ptrace, which holds it at each exec and each new library while we arm it.
// If we die, the kernel lets it go on.
#pragma once

#include "query/query.h"

struct launch {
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
// Lets each stopped thread go on, calling `arm` first where it may have new code. Stops early,
// with that thread held, if `arm` fails.
int launch_continue(struct launch *launch, int (*arm)(void *context), void *context);
// Ends the command with this signal if it still runs.
void launch_end(struct launch *launch, int signal);
