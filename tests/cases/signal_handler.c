// Probes in a signal handler on a stack of its own, and in a handler of the program's own SIGTRAP.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
#include <signal.h>
#include <stdio.h>
#include <sys/sdt.h>

static volatile int handled;

static void handle(int signal)
{
	volatile int on_stack = signal;

	STAP_PROBE1(demo, hit, on_stack);
	handled++;
}

int main(void)
{
	static char room[65536];
	stack_t stack = { .ss_sp = room, .ss_size = sizeof room };
	struct sigaction action = { .sa_handler = handle, .sa_flags = SA_ONSTACK | SA_NODEFER };

	if (sigaltstack(&stack, NULL) || sigaction(SIGUSR1, &action, NULL) ||
	    sigaction(SIGTRAP, &action, NULL))
		return 1;
	getchar();
	raise(SIGUSR1);
	raise(SIGTRAP);
	printf("[%d]\n[%d]\n", SIGUSR1, SIGTRAP);
	return handled != 2;
}
