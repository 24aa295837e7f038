// A process that kfootprint starts, held back so that a measurement begins exactly at its exec.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// A zeroed child stands for none, and every function but child_fork accepts it.
struct child {
	pid_t pid;
	const char *program;
	struct child_gate *gate;
	int wake_fd;
	bool has_ended;
	int status; // as a shell gives it
};

// Forks the child, which sleeps until child_ready.
int child_fork(struct child *child, char *const *argv);
// Wakes the child, and returns once it is spinning in user space. There it reaches no kernel
// function, so tracing can be switched on before child_release lets it exec.
void child_ready(struct child *child);
void child_release(struct child *child);
bool child_has_ended(struct child *child);
// Kills and reaps the child if it is still there. Fails if its exec had failed.
int child_close(struct child *child);
