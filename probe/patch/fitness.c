#include "patch/fitness.h"

#include "elf/image.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

// The rest of the line that starts so, or an empty one.
static const char *field_of(const char *status, const char *name)
{
	const char *line = strstr(status, name);

	return line ? line + strlen(name) : "\n";
}

static const char *thread_obstacle(pid_t thread)
{
	char *status = read_process_file(thread, "status", NULL);
	const char *obstacle = NULL;

	if (!status)
		return NULL;
	if (strtol(field_of(status, "\nSeccomp:"), NULL, 10))
		obstacle = "it runs under seccomp, where a system call of ours could kill it";
	else if (!strncmp(field_of(status, "\nx86_Thread_features:"), "\tshstk", strlen("\tshstk")))
		obstacle = "it has a shadow stack, and could not return from a pause by itself";
	else if (strtol(field_of(status, "\nVmLck:"), NULL, 10))
		obstacle = "it locks its memory, and might lock ours";
	free(status);
	return obstacle;
}

bool fitness_is_go(int fd)
{
	struct diag_message why;
	struct image image;
	bool is_go = !diag_captured(&why, image_open(&image, fd)) &&
		     image_section(image.elf, ".go.buildinfo");

	image_close(&image);
	return is_go;
}

static bool runs_go(pid_t pid)
{
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/exe", pid);

	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, path);
	return fd >= 0 && fitness_is_go(fd);
}

static bool has_userfaultfd(pid_t pid)
{
	static const char wanted[] = "anon_inode:[userfaultfd]";
	char path[32], name[sizeof wanted];
	bool has_one = false;
	DIR *folder;

	snprintf(path, sizeof path, "/proc/%d/fd", pid);
	if (!(folder = opendir(path)))
		return false;
	for (const struct dirent *entry; !has_one && (entry = readdir(folder));)
		has_one = readlinkat(dirfd(folder), entry->d_name, name, sizeof name) ==
				  sizeof wanted - 1 &&
			  !memcmp(name, wanted, sizeof wanted - 1);
	closedir(folder);
	return has_one;
}

static ino_t namespace_of(pid_t pid, const char *kind)
{
	struct stat status;
	char path[48];

	snprintf(path, sizeof path, "/proc/%d/ns/%s", pid, kind);
	return stat(path, &status) ? 0 : status.st_ino;
}

bool fitness_shares_namespace(pid_t pid, const char *kind)
{
	return namespace_of(pid, kind) == namespace_of(getpid(), kind);
}

const char *fitness_obstacle(pid_t pid)
{
	const char *obstacle = NULL;
	pid_list threads = { 0 };
	struct rlimit limit;

	if (!prlimit(pid, RLIMIT_AS, NULL, &limit) && limit.rlim_cur != RLIM_INFINITY)
		return "its address space is limited";
	if (!fitness_shares_namespace(pid, "time"))
		return "it has a clock of its own, in a time namespace";
	if (has_userfaultfd(pid))
		return "it uses userfaultfd, so reading its memory could wait for ever";
	if (runs_go(pid))
		return "it is a Go program, whose stacks have no room to spare";
	procfs_threads(pid, &threads);
	vec_each(thread, &threads)
		obstacle = obstacle ?: thread_obstacle(*thread);
	vec_free(&threads);
	return obstacle;
}

pid_t fitness_own_pid(pid_t pid)
{
	char *status = read_process_file(pid, "status", NULL), *end;
	const char *ids = status ? field_of(status, "\nNStgid:") : "";

	for (; *ids == '\t'; ids = end)
		pid = (pid_t)strtol(ids, &end, 10);
	free(status);
	return pid;
}

// The best comes first.
enum pause_cost { PAUSE_UNSEEN, PAUSE_RESTARTS, PAUSE_DELAYS, PAUSE_HARMS };

#ifdef __x86_64__
static bool has_timeout(pid_t pid, int fd)
{
	AUTO_CLOSE int pidfd = pidfd_open(pid, 0);
	AUTO_CLOSE int copy = pidfd_getfd(pidfd, fd, 0);
	struct timeval timeout = { 0 };

	getsockopt(copy, SOL_SOCKET, SO_RCVTIMEO, &timeout, &(socklen_t){ sizeof timeout });
	return copy < 0 || timeout.tv_sec || timeout.tv_usec;
}

// Some calls would begin their timeout anew, and others would return with half their work done.
static enum pause_cost cost_of_call(pid_t pid, long number, const unsigned long long *arguments)
{
	switch (number) {
	case SYS_futex:
	case SYS_nanosleep:
	case SYS_clock_nanosleep:
	case SYS_restart_syscall:
	case SYS_poll:
	case SYS_ppoll:
	case SYS_select:
	case SYS_pselect6:
	case SYS_pause:
	case SYS_rt_sigsuspend:
	case SYS_wait4:
	case SYS_waitid:
		return PAUSE_UNSEEN;
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
		return (int)arguments[3] < 0 ? PAUSE_RESTARTS : PAUSE_HARMS;
	case SYS_rt_sigtimedwait:
		return arguments[2] ? PAUSE_HARMS : PAUSE_RESTARTS;
	case SYS_recvfrom:
	case SYS_recvmsg:
		if (arguments[number == SYS_recvfrom ? 3 : 2] & MSG_WAITALL)
			return PAUSE_HARMS;
		__attribute__((fallthrough));
	case SYS_read:
	case SYS_readv:
	case SYS_accept:
	case SYS_accept4:
		return has_timeout(pid, (int)arguments[0]) ? PAUSE_HARMS : PAUSE_RESTARTS;
	default:
		return PAUSE_HARMS;
	}
}
#else
#define cost_of_call(pid, number, arguments) ((void)(pid), PAUSE_HARMS)
#endif

// The kernel shows -1 for a thread that waits outside any call, and no stack for a dead one.
static enum pause_cost cost_of_pause(pid_t pid, pid_t thread)
{
	char *text = read_process_file(thread, "syscall", NULL), *end = text;
	unsigned long long arguments[4];
	struct thread_stat stat;
	enum pause_cost cost;
	long number;

	if (!text)
		return PAUSE_HARMS;
	number = strtol(text, &end, 10);
	for (size_t i = 0; i < LENGTH(arguments); i++)
		arguments[i] = strtoull(end, &end, 16);
	if (!thread_stat_read(thread, &stat) && stat.state == 'T')
		cost = PAUSE_UNSEEN;
	else if (*text == 'r' || (number < 0 && *arguments))
		cost = PAUSE_DELAYS;
	else
		cost = cost_of_call(pid, number, arguments);
	free(text);
	return cost;
}

pid_t fitness_choose_thread(pid_t pid, unsigned turn)
{
	enum pause_cost least = PAUSE_HARMS;
	pid_list threads = { 0 };
	pid_t best = 0;

	procfs_threads(pid, &threads);
	for (size_t i = 0; i < threads.count && least != PAUSE_UNSEEN; i++) {
		pid_t thread = threads.items[(i + turn) % threads.count];
		enum pause_cost cost = cost_of_pause(pid, thread);

		if (cost < least) {
			least = cost;
			best = thread;
		}
	}
	vec_free(&threads);
	return best;
}
