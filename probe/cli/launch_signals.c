#include "cli/launch_signals.h"

#include "common/stop.h"
#include "target/process.h"

#include <signal.h>
#include <sys/pidfd.h>

enum { EXIT_BY_SIGNAL = 128 };

static struct launch *_Atomic command;

static void pass_signal(int signal, siginfo_t *origin, void *context)
{
	bool asks_to_end = signal == SIGINT || signal == SIGTERM || signal == SIGHUP;
	struct launch *launch = command;
	int saved_errno = errno;

	(void)context;
	if (!launch)
		return;
	if (asks_to_end)
		launch->passed_signal = signal;
	// What a key on the terminal sends has reached the command already.
	if (origin->si_code != SI_KERNEL || signal == SIGHUP)
		pidfd_send_signal(launch->pidfd, signal, NULL, 0);
	if (asks_to_end && (stop_requested() || process_has_exited(launch->pidfd)))
		stop_request_by(signal);
	errno = saved_errno;
}

// The command gets Ctrl-Z too, and may have the terminal to restore. We stop once it has.
static void defer_suspension(int signal)
{
	struct launch *launch = command;
	int saved_errno = errno;

	(void)signal;
	if (!launch || process_has_exited(launch->pidfd))
		raise(SIGSTOP);
	else
		launch->was_asked_to_suspend = true;
	errno = saved_errno;
}

// The terminal's own SIGTSTP may still be pending, and stop us as soon as the handler is gone. Our
// signal is raised before that, so that the one SIGCONT discards it and we do not stop twice.
static void suspend(int signal)
{
	struct sigaction handler;
	sigset_t only, before;

	sigemptyset(&only);
	sigaddset(&only, signal);
	pthread_sigmask(SIG_BLOCK, &only, &before);
	raise(signal);
	sigaction(SIGTSTP, &(struct sigaction){ .sa_handler = SIG_DFL }, &handler);
	pthread_sigmask(SIG_UNBLOCK, &only, NULL);
	sigaction(SIGTSTP, &handler, NULL);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void launch_signals_install(struct launch *launch)
{
	static const int passed[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };

	command = launch;
	launch->suspend = suspend;
	for (size_t i = 0; i < LENGTH(passed); i++)
		sigaction(
			passed[i],
			&(struct sigaction){ .sa_sigaction = pass_signal, .sa_flags = SA_SIGINFO },
			NULL);
	signal(SIGCHLD, SIG_DFL); // if it is ignored, the kernel announces no stops
	sigaction(SIGTSTP,
		  &(struct sigaction){ .sa_handler = defer_suspension, .sa_flags = SA_RESTART },
		  NULL);
}

void launch_signals_forget(void)
{
	command = NULL;
}

int launch_exit_status(const struct launch *launch)
{
	return launch->fatal_signal ? EXIT_BY_SIGNAL + launch->fatal_signal : launch->exit_code;
}
