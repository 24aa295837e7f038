// oddities NAME: one of the things that real programs do and a tracer gets wrong.
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/sdt.h>
#include <unistd.h>

enum { LONG = 5000, KEYS = 100000, WAIT_MS = 1000 };

static void stale_buffer(void)
{
	char buffer[32];

	for (int i = 0; i < 3; i++) {
		snprintf(buffer, sizeof buffer, "select %d from secret", i);
		memcpy(buffer, "END;", sizeof "END;");
		DTRACE_PROBE1(odd, hit, (char *)buffer);
	}
}

static void long_twins(void)
{
	static char left[LONG + 1], right[LONG + 1];

	memset(left, 'x', LONG);
	memset(right, 'x', LONG - 1);
	DTRACE_PROBE2(odd, twins, (char *)left, (char *)right);
}

static void counted_objects(void)
{
	static long objects[2] = { 'A', 'A' };

	for (int i = 0; i < 4; i++)
		DTRACE_PROBE1(odd, hit, &objects[i % 2]);
}

static void spread_values(void)
{
	for (int round = 0; round < 6; round++)
		for (int key = 0; key < KEYS; key++)
			DTRACE_PROBE2(odd, hit, key, 1 << round);
}

static void *wait_for_nothing(void *unused)
{
	struct epoll_event event;

	DTRACE_PROBE1(odd, hit, epoll_wait(epoll_create1(0), &event, 1, WAIT_MS));
	return unused;
}

// A child's exit and a dlopen with all signals blocked, while another thread waits.
static void interruptions(void)
{
	pthread_t waiter;
	sigset_t all;

	pthread_create(&waiter, NULL, wait_for_nothing, NULL);
	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, NULL);
	usleep(WAIT_MS * 200);
	if (!fork())
		_exit(0);
	dlopen("libresolv.so.2", RTLD_NOW);
	pthread_join(waiter, NULL);
}

static void partial_write(void)
{
	static char text[] = "hello, never written";

	text[0] = 'h';
	_exit(write(STDOUT_FILENO, text, strlen("hello")) < 0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} oddities[] = { { "stale", stale_buffer },	 { "twins", long_twins },
			 { "objects", counted_objects }, { "spread", spread_values },
			 { "interrupt", interruptions }, { "write", partial_write } };

	for (size_t i = 0; i < sizeof oddities / sizeof *oddities; i++)
		if (argc == 2 && strcmp(argv[1], oddities[i].name) == 0)
			oddities[i].run();
	return 0;
}
