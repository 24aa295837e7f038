#include "tools/footprint/child.h"

#include "common/diag.h"
#include "common/stop.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { ASLEEP, READY, RELEASED };
enum { EXIT_NOT_RUN = 127, EXIT_BY_SIGNAL = 128, READY_POLL_US = 200 };

// This lies in memory that the parent and the child share.
struct child_gate {
	atomic_int stage;
	int exec_error;
};

static _Noreturn void wait_and_exec(struct child_gate *gate, int wake_fd, char *const *argv)
{
	pid_t parent = getppid();
	char byte;

	stop_restore_signals();
	if (read(wake_fd, &byte, 1) != 1)
		_exit(EXIT_NOT_RUN);
	gate->stage = READY;
	// A system call here would join the footprint. So the check for a dead parent runs only
	// when the counter wraps, which takes seconds.
	for (uint32_t spins = 1; gate->stage != RELEASED; spins++)
		if (!spins && getppid() != parent)
			_exit(EXIT_NOT_RUN);
	execvp(argv[0], argv);
	gate->exec_error = -errno;
	_exit(EXIT_NOT_RUN);
}

int child_fork(struct child *child, char *const *argv)
{
	struct child_gate *gate =
		mmap(NULL, sizeof *gate, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	int wake[2];
	pid_t pid;

	if (gate == MAP_FAILED || pipe2(wake, O_CLOEXEC) || (pid = fork()) < 0)
		return diag_errno("cannot start a process for %s: %m", argv[0]);
	close(wake[pid == 0]);
	if (pid == 0)
		wait_and_exec(gate, wake[0], argv);
	*child = (struct child){ .pid = pid, .program = argv[0], .gate = gate, .wake_fd = wake[1] };
	return 0;
}

void child_ready(struct child *child)
{
	if (!child->pid || write(child->wake_fd, "", 1) != 1)
		return;
	while (child->gate->stage != READY && !child_has_ended(child))
		usleep(READY_POLL_US);
}

void child_release(struct child *child)
{
	if (child->pid)
		child->gate->stage = RELEASED;
}

static void reap(struct child *child, int options)
{
	int status;

	if (TEMP_FAILURE_RETRY(waitpid(child->pid, &status, options)) <= 0)
		return;
	child->has_ended = true;
	child->status = WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_BY_SIGNAL + WTERMSIG(status);
}

bool child_has_ended(struct child *child)
{
	if (child->pid && !child->has_ended)
		reap(child, WNOHANG);
	return child->has_ended;
}

int child_close(struct child *child)
{
	int error;

	if (!child->pid)
		return 0;
	if (!child_has_ended(child) && kill(child->pid, SIGKILL) == 0)
		reap(child, 0);
	error = child->gate->exec_error;
	munmap(child->gate, sizeof *child->gate);
	close(child->wake_fd);
	if (error)
		return diag_error(-error, "cannot run %s: %s; check its name and PATH",
				  child->program, strerror(-error));
	return 0;
}
