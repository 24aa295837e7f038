#include "target/process.h"

#include <fcntl.h>
#include <linux/kcmp.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>

static bool is_live(pid_t thread)
{
	struct thread_stat stat;

	thread_stat_read(thread, &stat);
	return !stat.is_ending;
}

pid_t process_live_thread(pid_t pid)
{
	pid_list threads = { 0 };
	pid_t live = 0;

	if (is_live(pid))
		return pid;
	procfs_threads(pid, &threads);
	for (size_t i = 0; i < threads.count && !live; i++)
		live = is_live(threads.items[i]) ? threads.items[i] : 0;
	vec_free(&threads);
	return live;
}

int process_refuse(pid_t pid, int error)
{
	if (error == -EACCES || error == -EPERM)
		return diag_error(-error, "not permitted to look into process %d; run with sudo",
				  pid);
	return diag_error(-error, "cannot look into process %d: %s%s", pid, strerror(-error),
			  error == -EMFILE ? "; raise 'ulimit -n'" : "");
}

// A number from /proc/TID/status; 0 if the thread is gone.
static pid_t status_field(pid_t thread, const char *label)
{
	char *status = read_process_file(thread, "status", NULL),
	     *line = status ? strstr(status, label) : NULL;
	pid_t pid = line ? atoi(line + strlen(label)) : 0;

	free(status);
	return pid;
}

bool thread_is_under_ptrace(pid_t thread)
{
	return status_field(thread, "\nTracerPid:");
}

// pidfd_open refuses the id of any thread but a process's first.
static int check(pid_t pid)
{
	AUTO_CLOSE int pidfd = pidfd_open(pid, 0);
	int error = pidfd < 0 ? -errno : 0;
	struct thread_stat stat;
	pid_t process;

	if (!error && process_live_thread(pid))
		return 0;
	if (!error)
		error = thread_stat_read(pid, &stat) == -EMFILE ? -EMFILE : -ESRCH;
	if (error == -ESRCH)
		return diag_error(ESRCH, "no such process: %d; 'pgrep NAME' finds a pid", pid);
	if ((process = process_of_thread(pid)) && process != pid)
		return diag_error(
			EINVAL,
			"%d is a thread; use -p %d, and --if 'tid == %d' for that thread alone",
			pid, process, pid);
	return process_refuse(pid, error);
}

int process_check_all(const struct target *target)
{
	int error = 0;

	vec_each(pid, &target->pids)
		if (!error && !target_matched_by_name(target, pid))
			error = check(*pid);
	return error;
}

int process_open_root(pid_t thread)
{
	char path[32];
	int fd;

	snprintf(path, sizeof path, "/proc/%d/root", thread);
	fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

bool process_shares_memory(pid_t pid, pid_t other)
{
	return !syscall(SYS_kcmp, pid, process_live_thread(other), KCMP_VM, 0, 0);
}

bool process_await_exit(int pidfd, int limit_ms)
{
	return TEMP_FAILURE_RETRY(
		       poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, limit_ms)) == 1;
}

bool process_has_exited(int pidfd)
{
	return process_await_exit(pidfd, 0);
}

pid_t process_of_thread(pid_t thread)
{
	return status_field(thread, "\nTgid:");
}
