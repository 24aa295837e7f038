// Runs each word of its command line, in which spans nest:
//   request:N  a request with the id N, which has the calls parse and load. load has the call
//   query,
//              which sleeps N ms. The request ends with the status 200 + N.
//   fib:N      a request with the calls of fib(N)
//   flat:N     N calls, named even and odd, and none within another
//   open:N     the START of a request that never ends
//   long:N     a call whose name is 100 times x, and then N
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>
#include <unistd.h>

static void call(const char *name, void (*body)(long), long n)
{
	STAP_PROBE1(nested, call__entry, name);
	if (body)
		body(n);
	STAP_PROBE1(nested, call__return, name);
}

static void query(long ms)
{
	if (ms)
		usleep(ms * 1000);
}

static void load(long ms)
{
	call("query", query, ms);
}

static void serve(long ms)
{
	call("parse", NULL, 0);
	call("load", load, ms);
}

static void fib(long n)
{
	for (long less = 1; n >= 2 && less <= 2; less++)
		call("fib", fib, n - less);
}

// Without a body, it never ends.
__attribute__((noinline)) static void request(void (*body)(long), long n)
{
	STAP_PROBE1(nested, request__start, n);
	if (!body)
		return;
	body(n);
	STAP_PROBE2(nested, request__done, 200 + n, "all is well with this request");
}

static void run(const char *verb, long n)
{
	char name[128];

	if (!strcmp(verb, "flat")) {
		for (long i = 0; i < n; i++)
			call(i % 2 ? "odd" : "even", NULL, 0);
	} else if (!strcmp(verb, "long")) {
		memset(name, 'x', 100);
		snprintf(name + 100, sizeof name - 100, "%ld", n);
		call(name, NULL, 0);
	} else {
		request(!strcmp(verb, "request") ? serve : !strcmp(verb, "fib") ? fib : NULL, n);
	}
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		const char *verb = strsep(&argv[i], ":");

		run(verb, strtol(argv[i], NULL, 10));
	}
	return 0;
}
