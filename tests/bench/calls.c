// Calls a function whose first instruction the kernel must single-step, and prints what a call
// costs. It waits for a line of input first. With a second argument, it makes the calls through a
// pointer.
#include "common/clock.h"

#include <stdio.h>

enum { CALLS = 200000 };

static volatile long last;

#define FUNCTION(name)                                   \
	__attribute__((noinline)) long name(long number) \
	{                                                \
		if (number < 0)                          \
			return puts(#name);              \
		last = number;                           \
		return number + 1;                       \
	}

FUNCTION(direct)
FUNCTION(indirect)

int main(int argc, char **argv)
{
	long (*volatile pointer)(long) = indirect;
	uint64_t start;

	puts(*argv);
	fflush(stdout);
	getchar();
	start = clock_now_ns();
	if (argc > 2)
		for (long i = 0; i < CALLS; i++)
			pointer(i + last % 2);
	else
		for (long i = 0; i < CALLS; i++)
			direct(i + last % 2);
	printf("%.1f ns a hit, %d hits\n", (double)(clock_now_ns() - start) / CALLS, CALLS);
	return 0;
}
