#include "target/launch.h"

#include "common/stop.h"
#include "target/maps.h"
#include "target/resolve.h"
#include "target/restart.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

enum { EXIT_BY_SIGNAL = 128, EXIT_NOT_RUN = 127, END_PATIENCE_MS = 2000 };

static int command_pidfd = -1;
static atomic_int passed_signal;

static void pass_signal(int signal, siginfo_t *origin, void *context)
{
	bool asks_to_end = signal == SIGINT || signal == SIGTERM || signal == SIGHUP;
	int saved_errno = errno;

	(void)context;
	if (asks_to_end)
		passed_signal = signal;
	// What a key on the terminal sends has reached the command already.
	if (origin->si_code != SI_KERNEL || signal == SIGHUP)
		pidfd_send_signal(command_pidfd, signal, NULL, 0);
	if (asks_to_end && (stop_requested() || process_has_exited(command_pidfd)))
		stop_request_by(signal);
	errno = saved_errno;
}

static int become(const struct passwd *user)
{
	// Ambient capabilities would outlive setuid if we are not root.
	return initgroups(user->pw_name, user->pw_gid) || setgid(user->pw_gid) ||
	       setuid(user->pw_uid) || prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) ||
	       setenv("HOME", user->pw_dir, true) || setenv("USER", user->pw_name, true) ||
	       setenv("LOGNAME", user->pw_name, true);
}

static _Noreturn void run_child(char **command, const struct passwd *user, int release_fd)
{
	char byte;

	stop_restore_signals();
	TEMP_FAILURE_RETRY(read(release_fd, &byte, 1));
	if (user && become(user))
		diag_note("cannot become %s: %m; run with sudo", user->pw_name);
	else if (execvp(command[0], command))
		diag_note("cannot run %s: %m", command[0]);
	_exit(EXIT_NOT_RUN);
}

// A number need not be in /etc/passwd, as in most containers it is not.
static const struct passwd *find_user(const char *name)
{
	static struct passwd numbered = { .pw_dir = "/" };
	const struct passwd *named = getpwnam(name);

	if (named || !*name || strlen(name) > 9 || name[strspn(name, "0123456789")])
		return named;
	numbered.pw_name = (char *)name;
	numbered.pw_uid = numbered.pw_gid = atoi(name);
	return getpwuid(numbered.pw_uid) ?: &numbered;
}

int launch_prepare(struct launch *launch, const struct target *target)
{
	static const int passed[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };
	const struct passwd *user = target->user ? find_user(target->user) : NULL;
	char *path = resolve_command(target->command[0]);
	bool is_found = path;
	sigset_t children;
	int release[2];

	free(path);
	if (!is_found)
		return diag_fail("cannot run %s: no such command, or not executable; give its path",
				 target->command[0]);
	if (target->user && !user)
		return diag_fail("no such user: %s; 'getent passwd' lists them", target->user);
	if (pipe2(release, O_CLOEXEC) || (launch->pid = fork()) < 0)
		return diag_fail("cannot start a process: %m");
	if (!launch->pid) {
		close(release[1]);
		run_child(target->command, user, release[0]);
	}
	close(release[0]);
	launch->release_fd = release[1];
	command_pidfd = pidfd_open(launch->pid, 0);
	for (size_t i = 0; i < LENGTH(passed); i++)
		sigaction(
			passed[i],
			&(struct sigaction){ .sa_sigaction = pass_signal, .sa_flags = SA_SIGINFO },
			NULL);
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	signal(SIGCHLD, SIG_DFL); // if it is ignored, the kernel announces no stops
	launch->events_fd = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
	return 0;
}

int launch_release(struct launch *launch)
{
	long options =
		PTRACE_O_TRACEEXEC | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;

	if (ptrace(PTRACE_SEIZE, launch->pid, NULL, options))
		return diag_fail(
			"cannot hold the command while it is armed: ptrace: %m; start it yourself and use -F -p PID");
	close(launch->release_fd);
	return 0;
}

// The handler's request to hold a thread. Nothing else sends these two as the kernel, except a
// hang-up's SIGCONT, whose work is done by the time that it is delivered.
static bool is_hold(pid_t thread, int signal)
{
	siginfo_t origin;

	return (signal == SIGCHLD || signal == SIGCONT) &&
	       ptrace(PTRACE_GETSIGINFO, thread, NULL, &origin) == 0 && origin.si_code == SI_KERNEL;
}

static void take_exit(struct launch *launch, const siginfo_t *event)
{
	if (event->si_pid != launch->pid || launch->is_reaped)
		return;
	launch->is_reaped = true;
	launch->status = event->si_status + (event->si_code == CLD_EXITED ? 0 : EXIT_BY_SIGNAL);
	if (passed_signal)
		stop_request_by(passed_signal);
}

// A process can have only one tracer. `held` has stopped already; its other threads must first.
static void let_go(pid_t pid, pid_t held)
{
	pid_list threads = { 0 };

	procfs_threads(pid, &threads);
	vec_each(thread, &threads) {
		siginfo_t stop = { 0 };

		// A first thread that has exited would never stop.
		if (*thread == held || (*thread == pid && process_live_thread(pid) != pid) ||
		    ptrace(PTRACE_INTERRUPT, *thread, NULL, NULL))
			continue;
		waitid(P_PID, *thread, &stop, WEXITED | WNOWAIT | __WALL);
		ptrace(PTRACE_DETACH, *thread, NULL,
		       (long)(stop.si_status >> 8 || is_hold(*thread, stop.si_status)
				      ? 0
				      : stop.si_status));
	}
	vec_free(&threads);
	ptrace(PTRACE_DETACH, held, NULL, NULL);
}

static int take_event(struct launch *launch, const siginfo_t *event)
{
	int signal = event->si_status & 0xff, cause = event->si_status >> 8;
	pid_t thread = event->si_pid, leaving;
	bool is_stop = event->si_code == CLD_TRAPPED;
	siginfo_t reaped;

	if (is_stop)
		restart_interrupted_call(thread);
	// Left unreaped, so that the kernel still delivers the signal should we die first.
	if (is_stop && !cause && !is_hold(thread, signal)) {
		ptrace(PTRACE_CONT, thread, NULL, (long)signal);
		return 0;
	}
	waitid(P_PID, thread, &reaped, (is_stop ? WSTOPPED : WEXITED) | WNOHANG | __WALL);
	if (!is_stop) {
		take_exit(launch, event);
		return 0;
	}
	launch->has_execed |= cause == PTRACE_EVENT_EXEC;
	if (launch->arm(launch->context))
		return -1;
	if ((leaving = launch->leaving(launch->context, thread)))
		let_go(leaving, thread);
	else
		ptrace(cause == PTRACE_EVENT_STOP && signal != SIGTRAP ? PTRACE_LISTEN
								       : PTRACE_CONT,
		       thread, NULL, NULL);
	return 0;
}

void launch_continue(struct launch *launch)
{
	struct signalfd_siginfo ignored;

	while (read(launch->events_fd, &ignored, sizeof ignored) > 0)
		;
	while (!stop_requested()) {
		siginfo_t event = { 0 };

		launch->is_over =
			waitid(P_ALL, 0, &event, WEXITED | WNOHANG | WNOWAIT | __WALL) != 0;
		if (!event.si_pid || take_event(launch, &event))
			break;
	}
}

void launch_end(struct launch *launch, int signal)
{
	siginfo_t event = { 0 };

	if (launch->pid <= 0 || launch->is_reaped)
		return;
	pidfd_send_signal(command_pidfd, signal, NULL, 0);
	poll(&(struct pollfd){ .fd = command_pidfd, .events = POLLIN }, 1, END_PATIENCE_MS);
	waitid(P_PID, launch->pid, &event, WEXITED | WNOHANG);
	if (!event.si_pid)
		diag_note("the command, pid %d, has not ended on SIGTERM, and runs on",
			  launch->pid);
	else if (event.si_status != signal || event.si_code == CLD_EXITED)
		take_exit(launch, &event);
	launch->is_reaped = true;
}
