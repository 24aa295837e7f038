// Waits in several ways while children exit and libraries load, and prints all that it notices.
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

enum { WAIT_MS = 300, CHILD_PERIOD_MS = 20 };

static volatile sig_atomic_t continued;

static void count_sigcont(int signal)
{
	(void)signal;
	continued++;
}

static void *wait_for_nothing(void *result)
{
	struct epoll_event event;

	*(int *)result = epoll_wait(epoll_create1(0), &event, 1, WAIT_MS) ? errno : 0;
	return NULL;
}

// A timeout that started anew at each ignored signal would never run out.
static void wait_under_ignored_signals(void)
{
	pid_t parent = getpid(), pest = fork();
	int result, status;

	if (!pest)
		while (!kill(parent, SIGCHLD) && !kill(parent, SIGWINCH))
			usleep(CHILD_PERIOD_MS * 1000);
	wait_for_nothing(&result);
	kill(pest, SIGKILL);
	waitpid(pest, &status, WUNTRACED | WCONTINUED);
	printf("under ignored signals: %d, and the child's status is %d\n", result, status);
}

static void wait_beside_a_loader(void)
{
	sigset_t all, before;
	pthread_t waiter;
	int result;

	pthread_create(&waiter, NULL, wait_for_nothing, &result);
	usleep(CHILD_PERIOD_MS * 1000);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	dlopen("libresolv.so.2", RTLD_NOW);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_join(waiter, NULL);
	printf("beside a loader: %d\n", result);
}

static void print_tracer(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];

	while (status && fgets(line, sizeof line, status))
		if (strstr(line, "TracerPid") || strstr(line, "SigPnd") || strstr(line, "ShdPnd"))
			fputs(line, stdout);
	if (status)
		fclose(status);
}

int main(void)
{
	signal(SIGCONT, count_sigcont);
	STAP_PROBE(demo, hit);
	wait_under_ignored_signals();
	wait_beside_a_loader();
	print_tracer();
	printf("SIGCONT: %d\n", continued);
	return 0;
}
