// Puts itself under seccomp filters that kill, and fires probes. It answers each line of input with
// a number:
//
//   only CALL...      forbids all other calls
//   forbid CALL       forbids that one
//   unless CALL       forbids it, unless its first argument is 1
//   thread CALL       starts a thread that forbids it to itself
//   everywhere CALL   forbids it to all threads
//   crowd CALL        does so while many threads fire, and answers with their hits
//   fire COUNT        fires sandbox:begin(text) and sandbox:end(), with a text on the heap
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <unistd.h>

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define ALLOW BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)
#define KILL BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS)

enum { CALLS_MAX = 64, CROWD = 96 };

static sem_t is_filtered;
static unsigned filter_flags;

static long add_filter(struct sock_filter *filter, size_t length)
{
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	return syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, filter_flags,
		       &(struct sock_fprog){ length, filter });
}

static long allow_only(char *calls)
{
	struct sock_filter filter[2 * CALLS_MAX + 2] = { LOAD(nr) };
	size_t length = 1;

	while (*calls == ' ' && length < 2UL * CALLS_MAX) {
		filter[length++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ,
								strtol(calls, &calls, 10), 0, 1);
		filter[length++] = (struct sock_filter)ALLOW;
	}
	filter[length++] = (struct sock_filter)KILL;
	return add_filter(filter, length);
}

static long forbid(char *call)
{
	struct sock_filter filter[] = { LOAD(nr),
					BPF_JUMP(BPF_JMP | BPF_JEQ, strtol(call, NULL, 10), 0, 1),
					KILL, ALLOW };

	return add_filter(filter, sizeof filter / sizeof *filter);
}

static long forbid_everywhere(char *call)
{
	filter_flags = SECCOMP_FILTER_FLAG_TSYNC;
	return forbid(call);
}

static long forbid_unless(char *call)
{
	struct sock_filter filter[] = {
		LOAD(nr),   BPF_JUMP(BPF_JMP | BPF_JEQ, strtol(call, NULL, 10), 0, 3),
		LOAD(args), BPF_JUMP(BPF_JMP | BPF_JEQ, 1, 1, 0),
		KILL,	    ALLOW
	};

	return add_filter(filter, sizeof filter / sizeof *filter);
}

static void *forbid_and_wait(void *call)
{
	if (!forbid(call))
		sem_post(&is_filtered);
	pause();
	return NULL;
}

static long forbid_in_thread(char *call)
{
	pthread_t thread;

	sem_init(&is_filtered, 0, 0);
	return pthread_create(&thread, NULL, forbid_and_wait, call) ?: sem_wait(&is_filtered);
}

// The bytes behind each site lead far away, so that it can be patched in any address space.
static long fire(char *count)
{
	char *text = strdup("on the heap");
	long fired = 0;

	for (long wanted = strtol(count, NULL, 10); fired < wanted; fired++) {
		STAP_PROBE1(sandbox, begin, text);
		__asm__ volatile("nop; nop; nop; nop");
		STAP_PROBE(sandbox, end);
		__asm__ volatile("nop; nop; nop; nop");
	}
	free(text);
	return fired;
}

static _Atomic long fired_by_crowd, is_over;
static pthread_barrier_t start;

static void *keep_firing(void *unused)
{
	pthread_barrier_wait(&start);
	while (!is_over)
		fired_by_crowd += fire("1");
	return unused;
}

// Many of the threads are preempted in the midst of a hit as the filter comes.
static long forbid_in_crowd(char *call)
{
	pthread_t threads[CROWD];

	pthread_barrier_init(&start, NULL, CROWD + 1);
	for (int i = 0; i < CROWD; i++)
		pthread_create(&threads[i], NULL, keep_firing, NULL);
	pthread_barrier_wait(&start);
	usleep(200000);
	forbid_everywhere(call);
	is_over = 1;
	for (int i = 0; i < CROWD; i++)
		pthread_join(threads[i], NULL);
	return fired_by_crowd;
}

int main(void)
{
	static const struct {
		const char *verb;
		long (*run)(char *arguments);
	} commands[] = { { "only", allow_only },
			 { "forbid", forbid },
			 { "unless", forbid_unless },
			 { "thread", forbid_in_thread },
			 { "everywhere", forbid_everywhere },
			 { "crowd", forbid_in_crowd },
			 { "fire", fire } };
	char line[8 * CALLS_MAX];

	setvbuf(stdout, NULL, _IONBF, 0);
	printf("%d\n", getpid());
	while (fgets(line, sizeof line, stdin))
		for (size_t i = 0; i < sizeof commands / sizeof *commands; i++)
			if (!strncmp(line, commands[i].verb, strlen(commands[i].verb)))
				printf("%ld\n", commands[i].run(line + strlen(commands[i].verb)));
}
