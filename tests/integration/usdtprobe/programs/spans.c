// Fires a probe for each line of input, `PROBE A B C DEPTH`, with the arguments A, B and C and
// under DEPTH more calls. Prints the time before and after each, so that a test can tell which it
// was.
#include <stdio.h>
#include <string.h>
#include <sys/sdt.h>
#include <time.h>

#define FIRE_IF_NAMED(name)                        \
	if (strcmp(probe, #name) == 0) {           \
		STAP_PROBE3(spans, name, a, b, c); \
	}

static long now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000 + now.tv_nsec;
}

// An END in a frame of its own, as a destructor's is.
__attribute__((noinline)) static void fire_in_helper(const char *probe, long a, long b, long c)
{
	FIRE_IF_NAMED(finish)
}

__attribute__((noinline)) static long fire(const char *probe, long a, long b, long c, long depth)
{
	volatile long left = depth;

	if (depth)
		return fire(probe, a, b, c, depth - 1) + left;
	FIRE_IF_NAMED(begin)
	FIRE_IF_NAMED(end)
	FIRE_IF_NAMED(query__start)
	FIRE_IF_NAMED(query__done)
	FIRE_IF_NAMED(query__plan__start)
	FIRE_IF_NAMED(query__plan__done)
	fire_in_helper(probe, a, b, c);
	return left;
}

int main(void)
{
	long a, b, c, depth;
	char probe[32];

	while (scanf("%31s %ld %ld %ld %ld", probe, &a, &b, &c, &depth) == 5) {
		long before = now_ns();

		fire(probe, a, b, c, depth);
		printf("%ld %ld\n", before, now_ns());
	}
	return 0;
}
