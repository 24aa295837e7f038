// Fires the call probes that CPython 3.11 fires for tests/workloads/py_target.py with "wait".
// Later versions of CPython have no such probes.
#define _SDT_HAS_SEMAPHORES 1
#include <stdio.h>
#include <sys/sdt.h>
#include <unistd.h>

#define SEMAPHORE __attribute__((section(".probes"))) volatile unsigned short
SEMAPHORE python_function__entry_semaphore, python_function__return_semaphore,
	python_line_semaphore;

static const char *const file = "py_target.py";

static void enter(const char *name)
{
	// As in CPython, function__entry lies on a path that only the line probe turns on.
	if (python_line_semaphore) {
		STAP_PROBE3(python, function__entry, file, name, 1);
		STAP_PROBE3(python, line, file, name, 1);
	}
}

static void leave(const char *name)
{
	STAP_PROBE3(python, function__return, file, name, 1);
}

static void call(const char *name, int times, void (*body)(void))
{
	for (int i = 0; i < times; i++) {
		enter(name);
		if (body)
			body();
		leave(name);
	}
}

static void middle(void)
{
	call("leaf", 3, NULL);
}

static void outer(void)
{
	call("middle", 100, middle);
}

static void fib(int n)
{
	enter("fib");
	if (n >= 2) {
		fib(n - 1);
		fib(n - 2);
	}
	leave("fib");
}

static void nap(int n)
{
	enter("nap");
	usleep(10000);
	if (n > 1)
		nap(n - 1);
	leave("nap");
}

static void say_and_wait(const char *line)
{
	puts(line);
	fflush(stdout);
	getchar();
}

int main(void)
{
	say_and_wait("READY");
	call("outer", 10, outer);
	fib(15);
	nap(5);
	call("gen", 6, NULL);
	call("boom", 7, NULL);
	say_and_wait("DONE");
	return 0;
}
