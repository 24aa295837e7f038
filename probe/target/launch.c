#include "target/launch.h"

#include "common/clock.h"
#include "common/stop.h"
#include "target/process.h"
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

// What a shell's child exits with if it cannot run the command.
enum { EXIT_NOT_RUN = 127 };
enum { END_PATIENCE_MS = 2000 };

// The shell's SIGCONT may reach us before the command. A command that is still stopped after this
// long was not meant to go on, and a task event has resumed us.
#define RESUMED_NS (20 * NS_PER_MS)

static bool fails_to_become(const struct passwd *user)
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
	if (user && fails_to_become(user))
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
	const struct passwd *user = target->user ? find_user(target->user) : NULL;
	char *path = resolve_command(target->command[0]);
	bool is_found = path;
	int release[2];

	free(path);
	if (!is_found)
		return diag_error(
			ENOENT, "cannot run %s: no such command, or not executable; give its path",
			target->command[0]);
	if (target->user && !user)
		return diag_error(ENOENT, "no such user: %s; 'getent passwd' lists them",
				  target->user);
	if (pipe2(release, O_CLOEXEC) || (launch->pid = fork()) < 0)
		return diag_errno("cannot start a process: %m");
	if (!launch->pid) {
		close(release[1]);
		run_child(target->command, user, release[0]);
	}
	close(release[0]);
	launch->release_fd = release[1];
	launch->pidfd = pidfd_open(launch->pid, 0);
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
	if (event->si_code == CLD_EXITED)
		launch->exit_code = event->si_status;
	else
		launch->fatal_signal = event->si_status;
	if (launch->passed_signal)
		stop_request_by(launch->passed_signal);
}

static void stop_along(struct launch *launch, int signal)
{
	launch->suspend(signal);
	launch->stop_signal = signal;
	launch->stop_check_ns = clock_now_ns() + RESUMED_NS;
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

	if (atomic_exchange(&launch->was_asked_to_suspend, false) ||
	    (tcgetpgrp(terminal) == group && (signal == SIGTSTP || group != getpgrp())))
		stop_along(launch, signal);
}

static void check_stop(struct launch *launch)
{
	AUTO_CLOSE int terminal = open_terminal();
	pid_t group = getpgid(launch->pid);
	struct thread_stat stat;

	// An interactive shell has taken a group of its own, which `fg` knows nothing of.
	if (group != getpgrp() && tcgetpgrp(terminal) == getpgrp() && !tcsetpgrp(terminal, group))
		killpg(group, SIGCONT);
	thread_stat_read(launch->pid, &stat);
	if (stat.state == 'T')
		stop_along(launch, launch->stop_signal);
	else
		launch->stop_check_ns = 0;
}

void launch_check_stop(struct launch *launch)
{
	if (launch->stop_check_ns && clock_now_ns() >= launch->stop_check_ns)
		check_stop(launch);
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
		while (launch->stop_check_ns) {
			usleep(RESUMED_NS / 1000);
			launch_check_stop(launch);
		}
}

void launch_end(struct launch *launch, int signal)
{
	siginfo_t event = { 0 };

	if (launch->pid <= 0 || launch->is_reaped)
		return;
	pidfd_send_signal(launch->pidfd, signal, NULL, 0);
	process_await_exit(launch->pidfd, END_PATIENCE_MS);
	waitid(P_PID, launch->pid, &event, WEXITED | WNOHANG);
	if (!event.si_pid || event.si_code == CLD_TRAPPED)
		diag_note("the command, pid %d, has not ended on SIGTERM, and runs on",
			  launch->pid);
	else if (event.si_status != signal || event.si_code == CLD_EXITED)
		take_exit(launch, &event);
	launch->is_reaped = true;
}
