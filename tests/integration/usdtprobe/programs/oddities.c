// oddities NAME: one of the things that real programs do and a tracer gets wrong.
#include <stdio.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>

enum { LONG = 5000, KEYS = 100000 };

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
	} oddities[] = { { "stale", stale_buffer },
			 { "twins", long_twins },
			 { "objects", counted_objects },
			 { "spread", spread_values },
			 { "write", partial_write } };

	for (size_t i = 0; i < sizeof oddities / sizeof *oddities; i++)
		if (argc == 2 && strcmp(argv[1], oddities[i].name) == 0)
			oddities[i].run();
	return 0;
}
