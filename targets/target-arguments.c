// Fires probes with none to twelve arguments, and prints what a tracer must show for each.
// usage: target-arguments [ROUNDS]    one round a second, without end by default
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <unistd.h>

enum { ARGUMENTS_MAX = 12 };

static void fire(const long *v)
{
	DTRACE_PROBE(arguments, args0);
	DTRACE_PROBE1(arguments, args1, v[0]);
	DTRACE_PROBE2(arguments, args2, v[0], v[1]);
	DTRACE_PROBE3(arguments, args3, v[0], v[1], v[2]);
	DTRACE_PROBE4(arguments, args4, v[0], v[1], v[2], v[3]);
	DTRACE_PROBE5(arguments, args5, v[0], v[1], v[2], v[3], v[4]);
	DTRACE_PROBE6(arguments, args6, v[0], v[1], v[2], v[3], v[4], v[5]);
	DTRACE_PROBE7(arguments, args7, v[0], v[1], v[2], v[3], v[4], v[5], v[6]);
	DTRACE_PROBE8(arguments, args8, v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7]);
	DTRACE_PROBE9(arguments, args9, v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8]);
	DTRACE_PROBE10(arguments, args10, v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8],
		       v[9]);
	DTRACE_PROBE11(arguments, args11, v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8],
		       v[9], v[10]);
	DTRACE_PROBE12(arguments, args12, v[0], v[1], v[2], v[3], v[4], v[5], v[6], v[7], v[8],
		       v[9], v[10], v[11]);
}

static void print_expected(const long *values)
{
	for (int count = 0; count <= ARGUMENTS_MAX; count++) {
		printf("arguments:args%d", count);
		for (int i = 0; i < count; i++)
			printf(" arg%d=%ld", i, values[i]);
		putchar('\n');
	}
}

int main(int argc, char **argv)
{
	long rounds = argc > 1 ? atol(argv[1]) : 0;

	setlinebuf(stdout);
	printf("pid = %d\n", getpid());
	for (long round = 1;; round++) {
		long values[ARGUMENTS_MAX];

		for (int i = 0; i < ARGUMENTS_MAX; i++)
			values[i] = (i % 2 ? -1 : 1) * (100 * round + i);
		fire(values);
		print_expected(values);
		if (round == rounds)
			return 0;
		sleep(1);
	}
}
