// Keeps all its processes on one CPU, where they preempt each other within the kernel. It prints
// its pid, and then answers each line `VERB COUNT` with how many of those went well:
//   jostle     starts that many processes that keep calling getppid
//   call       calls getppid, each time straight after a sleep
//   fork       has a few processes fork at once; each child fires jostle:hit(text)
//   sandbox    forks children that fire, forbid themselves all calls but exit, and fire again
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/sdt.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { FORKERS = 8, NAP_US = 500 };

static char *volatile text;

static __attribute__((noinline)) void fire(long count)
{
	const char *in_register = text;

	while (count--)
		DTRACE_PROBE1(jostle, hit, in_register);
}

static void keep_calling(long unused)
{
	(void)unused;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	for (;;)
		syscall(SYS_getppid);
}

// A real-time thread preempts at once, even where the kernel is lazy about that.
static void hurry(void)
{
	sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){ 1 });
}

static pid_t start(void (*work)(long), long count)
{
	pid_t child = fork();

	if (!child) {
		work(count);
		_exit(0);
	}
	return child;
}

static int ends_well(pid_t child)
{
	int status;

	return waitpid(child, &status, 0) == child && !status;
}

static long jostle(long count)
{
	for (long i = 0; i < count; i++)
		start(keep_calling, 0);
	return count;
}

static long call(long count)
{
	hurry();
	for (long i = 0; i < count; i++) {
		usleep(NAP_US);
		syscall(SYS_getppid);
	}
	return count;
}

static void keep_forking(long count)
{
	while (count--)
		if (!ends_well(start(fire, 1)))
			_exit(1);
}

static long fork_at_once(long count)
{
	pid_t forkers[FORKERS];
	long done = 0;

	for (int i = 0; i < FORKERS; i++)
		forkers[i] = start(keep_forking, count / FORKERS);
	for (int i = 0; i < FORKERS; i++)
		done += ends_well(forkers[i]) * (count / FORKERS);
	return done;
}

static void fire_in_sandbox(long count)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_exit_group, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
	};
	struct sock_fprog filter = { sizeof code / sizeof *code, code };

	hurry();
	fire(count);
	usleep(NAP_US);
	if (syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &filter))
		_exit(1);
	fire(count);
}

static long sandbox(long count)
{
	long done = 0;

	while (count--)
		done += ends_well(start(fire_in_sandbox, 1));
	return done;
}

int main(void)
{
	static const struct {
		const char *name;
		long (*run)(long count);
	} verbs[] = { { "jostle", jostle },
		      { "call", call },
		      { "fork", fork_at_once },
		      { "sandbox", sandbox } };
	cpu_set_t cpu;
	char line[64];

	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	sched_setaffinity(0, sizeof cpu, &cpu);
	text = strdup("on the heap");
	dprintf(1, "%d\n", getpid());
	while (fgets(line, sizeof line, stdin))
		for (size_t i = 0; i < sizeof verbs / sizeof *verbs; i++)
			if (!strncmp(line, verbs[i].name, strlen(verbs[i].name)))
				dprintf(1, "%ld\n", verbs[i].run(atol(strchr(line, ' '))));
	return 0;
}
