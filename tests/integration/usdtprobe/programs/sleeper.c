// Makes a span named for each word of its command line, in which it sleeps in the function of that
// name:
//   nap      three times, until a timer fires. A child spins on the same CPU meanwhile.
//   child    once, until a child named "helper" writes to a pipe
//   thread   once, until a thread named "worker" does
//   network  once, until a child sends a packet over loopback
//   nest     as nap, and then as child, each in a span of its own
//   flood    3,000 times, with a deep stack, until a thread answers; it must be the last word
// It prints the word and the id of each child or thread, and naps between the spans too.
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

#define FRAME __attribute__((noinline))
// Keeps a last call from becoming a jump.
#define STAY_ON_STACK() __asm__ volatile("" ::: "memory")

enum { FLOOD_COUNT = 3000 };

static int to_main[2], from_main[2];
static pid_t main_pid;

static void require(long is_done)
{
	if (!is_done)
		abort();
}

static void wait_for_sleep(void)
{
	char path[64], stat[512] = "";

	snprintf(path, sizeof path, "/proc/%d/task/%d/syscall", main_pid, main_pid);
	// The file has the call's arguments once the thread is off its CPU. The first is the pipe.
	for (long fd = -1; fd != to_main[0]; usleep(1000)) {
		int file = open(path, O_RDONLY);
		const char *argument;

		require(read(file, stat, sizeof stat - 1) > 0);
		close(file);
		fd = !strncmp(stat, "running", 7) || !(argument = strchr(stat, ' '))
			     ? -1
			     : strtol(argument, NULL, 16);
	}
}

static void *wake_main(void *name)
{
	prctl(PR_SET_NAME, name);
	dprintf(STDOUT_FILENO, "%s %d\n", (char *)name, gettid());
	wait_for_sleep();
	require(write(to_main[1], "x", 1) == 1);
	// An exit could wake the main thread once more.
	require(read(from_main[0], &(char){ 0 }, 1) == 1);
	return NULL;
}

static void *spin(void *unused)
{
	while (getppid() == main_pid)
		continue;
	return unused;
}

static void *answer(void *unused)
{
	for (char byte; read(from_main[0], &byte, 1) == 1;)
		require(write(to_main[1], &byte, 1) == 1);
	return unused;
}

static pid_t start_child(void *(*body)(void *), char *name)
{
	pid_t child = fork();

	if (child)
		return child;
	close(from_main[1]);
	body(name);
	_exit(0);
}

static void end_child(pid_t child)
{
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

// On a busy machine, what a thread asks for may have happened before it can fall asleep.
static long sleep_count(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

// A wait for a page counts as a sleep too, and must not take the place of a nap.
FRAME static void nap(void)
{
	for (int naps = 0; naps < 3;) {
		long before = sleep_count();

		usleep(20000);
		naps += sleep_count() > before;
	}
}

FRAME static void await(void)
{
	require(read(to_main[0], &(char){ 0 }, 1) == 1);
}

FRAME static void flood(void)
{
	char deep[30000];

	memset(deep, 'x', sizeof deep);
	for (long last = sleep_count() + FLOOD_COUNT; sleep_count() < last;)
		require(write(from_main[1], deep, 1) == 1 && read(to_main[0], deep, 1) == 1);
}

FRAME static void span(const char *name, void (*body)(void))
{
	STAP_PROBE1(sleeper, work__start, name);
	body();
	STAP_PROBE1(sleeper, work__done, name);
}

FRAME static void nest(void)
{
	span("first", nap);
	span("second", await);
	STAY_ON_STACK();
}

static void connect_over_loopback(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };

	to_main[0] = socket(AF_INET, SOCK_DGRAM, 0);
	to_main[1] = socket(AF_INET, SOCK_DGRAM, 0);
	require(!bind(to_main[0], (void *)&address, sizeof address) &&
		!getsockname(to_main[0], (void *)&address, &(socklen_t){ sizeof address }) &&
		!connect(to_main[1], (void *)&address, sizeof address));
}

static void run(const char *word)
{
	pthread_t thread;
	pid_t child;

	require(!pipe(to_main) && !pipe(from_main));
	if (!strcmp(word, "network"))
		connect_over_loopback();
	if (!strcmp(word, "thread")) {
		pthread_create(&thread, NULL, wake_main, "worker");
		span(word, await);
		require(write(from_main[1], "x", 1) == 1);
		pthread_join(thread, NULL);
	} else if (!strcmp(word, "nap")) {
		child = start_child(spin, NULL);
		span(word, nap);
		end_child(child);
	} else if (!strcmp(word, "flood")) {
		pthread_create(&thread, NULL, answer, NULL);
		span(word, flood);
	} else {
		child = start_child(wake_main, "helper");
		span(word, strcmp(word, "nest") ? await : nest);
		end_child(child);
	}
}

int main(int argc, char **argv)
{
	cpu_set_t one = { 0 };

	main_pid = getpid();
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof one, &one);
	usleep(1); // so that no nap waits for a page of the C library
	printf("main %d\n", main_pid);
	fflush(stdout);
	getchar();
	for (int i = 1; i < argc; i++) {
		run(argv[i]);
		usleep(1000);
	}
	return 0;
}
