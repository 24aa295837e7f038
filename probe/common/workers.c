#include "common/workers.h"

#include "common/memory.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { WORKERS_MAX = 64, STACK_SIZE = 64 * 1024 };

struct job {
	int (*function)(void *argument);
	void *argument;
};

static int work(void *argument)
{
	const struct job *job = argument;

	setpgid(0, 0);
	prctl(PR_SET_NAME, "usdt-worker");
	return job->function(job->argument);
}

// These workers send no SIGCHLD when they exit.
void workers_run(size_t count, int (*function)(void *argument), void *argument)
{
	struct job job = { function, argument };
	char *stacks = xreallocarray(NULL, MIN(count, WORKERS_MAX), STACK_SIZE);
	pid_t workers[WORKERS_MAX];
	sigset_t all, before;
	size_t started = 0;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	while (started < MIN(count, WORKERS_MAX) &&
	       (workers[started] = clone(work, stacks + (started + 1) * STACK_SIZE,
					 CLONE_VM | CLONE_FILES | CLONE_FS, &job)) > 0)
		started++;
	if (!started)
		function(argument);
	while (started)
		waitpid(workers[--started], NULL, __WCLONE);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	free(stacks);
}

pid_t worker_fork(const char *name)
{
	sigset_t all, before;
	pid_t pid;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (!(pid = fork())) {
		prctl(PR_SET_NAME, name);
		return 0;
	}
	// The caller relies on the worker from now on, even if that has not run yet.
	if (pid > 0)
		setpgid(pid, pid);
	else
		pid = -errno;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return pid;
}
