#include "target/launch.h"

#include "common/stop.h"
#include "target/maps.h"
#include "target/resolve.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <pwd.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { EXIT_BY_SIGNAL = 128, EXIT_NOT_RUN = 127, END_PATIENCE_MS = 2000 };

static int command_pidfd = -1;
static atomic_int passed_signal;
static atomic_bool was_asked_to_suspend;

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

// The command gets Ctrl-Z too, and may have the terminal to restore. We stop once it has.
static void defer_suspension(int signal)
{
	int saved_errno = errno;

	(void)signal;
	if (process_has_exited(command_pidfd))
		raise(SIGSTOP);
	else
		was_asked_to_suspend = true;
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
	signal(SIGCHLD, SIG_DFL); // if it is ignored, the kernel announces no stops
	sigaction(SIGTSTP,
		  &(struct sigaction){ .sa_handler = defer_suspension, .sa_flags = SA_RESTART },
		  NULL);
	return 0;
}

void launch_release(struct launch *launch)
{
	close(launch->release_fd);
	launch->is_released = true;
}

static void take_exit(struct launch *launch, const siginfo_t *event)
{
	launch->is_reaped = true;
	launch->status = event->si_status + (event->si_code == CLD_EXITED ? 0 : EXIT_BY_SIGNAL);
	if (passed_signal)
		stop_request_by(passed_signal);
}

// Returns once we are continued.
static void suspend(int signal)
{
	struct sigaction handler;
	sigset_t only, before;

	sigemptyset(&only);
	sigaddset(&only, signal);
	sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = SIG_DFL }, &handler);
	pthread_sigmask(SIG_UNBLOCK, &only, &before);
	raise(signal);
	sigaction(SIGTSTP, &handler, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static int open_terminal(void)
{
	return open("/dev/tty", O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

// A shell waits for us, not for the command, and would hang with the terminal if we ran on. Any
// other stop is the business of whoever sent it.
static void take_stop(struct launch *launch, int signal)
{
	AUTO_CLOSE int terminal = open_terminal();
	pid_t group = getpgid(launch->pid);

	if (atomic_exchange(&was_asked_to_suspend, false) ||
	    (tcgetpgrp(terminal) == group && (signal == SIGTSTP || group != getpgrp()))) {
		launch->stop_signal = signal;
		suspend(signal);
	}
}

void launch_stop_again(struct launch *launch)
{
	AUTO_CLOSE int terminal = open_terminal();
	pid_t group = getpgid(launch->pid);

	// An interactive shell has taken a group of its own, which `fg` knows nothing of.
	if (group != getpgrp() && tcgetpgrp(terminal) == getpgrp() && !tcsetpgrp(terminal, group))
		killpg(group, SIGCONT);
	if (thread_state(launch->pid) == 'T')
		suspend(launch->stop_signal);
	else
		launch->stop_signal = 0;
}

// Returns false if nothing has happened. A hold's ptrace stop is left for its own thread to see.
static bool take_change(struct launch *launch, int options)
{
	siginfo_t event = { 0 };

	if (waitid(P_PID, launch->pid, &event, WEXITED | WSTOPPED | WNOWAIT | options) ||
	    !event.si_pid || event.si_code == CLD_TRAPPED)
		return false;
	if (event.si_code != CLD_STOPPED) {
		waitid(P_PID, launch->pid, &event, WEXITED);
		take_exit(launch, &event);
	} else if (!waitid(P_PID, launch->pid, &event, WSTOPPED | WNOHANG) && event.si_pid) {
		take_stop(launch, event.si_status);
	}
	return true;
}

void launch_update(struct launch *launch)
{
	while (launch->pid > 0 && !launch->is_reaped && take_change(launch, WNOHANG))
		;
}

void launch_wait(struct launch *launch)
{
	while (launch->pid > 0 && !launch->is_reaped && (take_change(launch, 0) || errno != ECHILD))
		while (launch->stop_signal)
			launch_stop_again(launch);
}

void launch_end(struct launch *launch, int signal)
{
	siginfo_t event = { 0 };

	if (launch->pid <= 0 || launch->is_reaped)
		return;
	pidfd_send_signal(command_pidfd, signal, NULL, 0);
	process_await_exit(command_pidfd, END_PATIENCE_MS);
	waitid(P_PID, launch->pid, &event, WEXITED | WNOHANG);
	if (!event.si_pid || event.si_code == CLD_TRAPPED)
		diag_note("the command, pid %d, has not ended on SIGTERM, and runs on",
			  launch->pid);
	else if (event.si_status != signal || event.si_code == CLD_EXITED)
		take_exit(launch, &event);
	launch->is_reaped = true;
}
