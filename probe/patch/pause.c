#include "patch/pause.h"

#include "common/clock.h"
#include "patch/fitness.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

enum { TICK_NS = 100000 };

// A thread that is ready to run may have to wait this long for a CPU.
#define PATIENCE_NS (100 * NS_PER_MS)

// The best comes first.
enum pause_cost { PAUSE_UNSEEN, PAUSE_RESTARTS, PAUSE_DELAYS, PAUSE_HARMS };

#ifdef __x86_64__
// Whether a read sleeps only while it has got nothing yet, and with no timeout.
static bool waits_for_first_byte(pid_t pid, int fd)
{
	AUTO_CLOSE int pidfd = pidfd_open(pid, 0);
	AUTO_CLOSE int copy = pidfd_getfd(pidfd, fd, 0);
	struct timeval timeout = { 0 };
	struct stat status;
	int least = 1;

	if (fstat(copy, &status) || S_ISREG(status.st_mode) || S_ISBLK(status.st_mode) ||
	    (S_ISCHR(status.st_mode) && !isatty(copy)))
		return false;
	getsockopt(copy, SOL_SOCKET, SO_RCVTIMEO, &timeout, &(socklen_t){ sizeof timeout });
	getsockopt(copy, SOL_SOCKET, SO_RCVLOWAT, &least, &(socklen_t){ sizeof least });
	return !timeout.tv_sec && !timeout.tv_usec && least <= 1;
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
		return waits_for_first_byte(pid, (int)arguments[0]) ? PAUSE_RESTARTS : PAUSE_HARMS;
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
	struct thread_stat stat;
	bool is_stopped =
		!thread_stat_read(thread, &stat) && (stat.state == 'T' || stat.state == 't');
	char *text = read_process_file(thread, "syscall", NULL), *end = text;
	unsigned long long arguments[4];
	enum pause_cost cost;
	long number;

	if (!text)
		return PAUSE_HARMS;
	number = strtol(text, &end, 10);
	for (size_t i = 0; i < LENGTH(arguments); i++)
		arguments[i] = strtoull(end, &end, 16);
	if (is_stopped)
		cost = PAUSE_UNSEEN;
	else if (*text == 'r' || (number < 0 && *arguments))
		cost = PAUSE_DELAYS;
	else
		cost = cost_of_call(pid, number, arguments);
	free(text);
	return cost;
}

pid_t pause_choose_thread(pid_t pid, unsigned turn)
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

// Should we be killed, such a signal is dropped.
static int find_ignored_signal(pid_t thread)
{
	static const int ignored_by_default[] = { SIGURG, SIGWINCH, SIGCHLD };
	char *status = read_process_file(thread, "status", NULL);
	uint64_t taken = UINT64_MAX;

	if (status)
		taken = strtoull(fitness_status_field(status, "\nSigBlk:"), NULL, 16) |
			strtoull(fitness_status_field(status, "\nSigCgt:"), NULL, 16);
	free(status);
	for (size_t i = 0; i < LENGTH(ignored_by_default); i++)
		if (!(taken >> (ignored_by_default[i] - 1) & 1))
			return ignored_by_default[i];
	return 0;
}

// The kernel sends the signal before the thread runs another instruction.
static int open_timer(struct pause *pause)
{
	struct perf_event_attr attributes = { .size = sizeof attributes,
					      .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_TASK_CLOCK,
					      .sample_period = TICK_NS,
					      .disabled = true,
					      .exclude_kernel = true };
	int fd;

	if (!(pause->signal = find_ignored_signal(pause->thread)) ||
	    (fd = (int)syscall(SYS_perf_event_open, &attributes, pause->thread, -1, -1,
			       PERF_FLAG_FD_CLOEXEC)) < 0)
		return -1;
	if (!fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_TID, pause->thread }) &&
	    !fcntl(fd, F_SETSIG, pause->signal) && !fcntl(fd, F_SETFL, O_ASYNC))
		return fd;
	close(fd);
	return -1;
}

static bool has_stopped(pid_t thread)
{
	siginfo_t stop = { 0 };

	return waitid(P_PID, thread, &stop, WEXITED | WNOHANG | WNOWAIT | __WALL) || stop.si_pid;
}

// Opening the timer can take a while, so that comes before the thread is ours.
int pause_begin(struct pause *pause)
{
	bool is_running = cost_of_pause(pause->pid, pause->thread) == PAUSE_DELAYS;
	AUTO_CLOSE int timer = is_running ? open_timer(pause) : -1;
	uint64_t deadline = clock_now_ns() + PATIENCE_NS;

	if (ptrace(PTRACE_SEIZE, pause->thread, NULL, NULL))
		return errno == EPERM ? -EPERM : -EAGAIN;
	if (timer >= 0)
		ioctl(timer, PERF_EVENT_IOC_REFRESH, 1);
	for (;;) {
		enum pause_cost cost = cost_of_pause(pause->pid, pause->thread);

		if (has_stopped(pause->thread))
			return 0;
		if (cost < PAUSE_DELAYS)
			return ptrace(PTRACE_INTERRUPT, pause->thread, NULL, NULL) ? -EAGAIN : 0;
		if (cost == PAUSE_HARMS || timer < 0 || clock_now_ns() > deadline)
			return -EAGAIN;
		nanosleep(&(struct timespec){ .tv_nsec = TICK_NS }, NULL);
	}
}
