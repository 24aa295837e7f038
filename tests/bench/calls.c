// Calls a function whose first instruction the kernel must single-step, and prints what a call
// costs. It waits for a line of input first. With a further argument, it calls the function of that
// name through a pointer.
#include "common/clock.h"

#include <stdio.h>
#include <string.h>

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

// The opposite: its first instruction is emulated, and no jump comes before its return.
__attribute__((noinline)) long straight(long number)
{
	long (*volatile pointer)(long) = indirect;

	return pointer(number) + number;
}

int main(int argc, char **argv)
{
	long (*volatile pointer)(long) = strcmp(argv[argc - 1], "straight") ? indirect : straight;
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
