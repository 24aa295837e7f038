// Functions that end in a jump to code that cannot be followed, called in every way. Each call that
// reaches `slow` takes at least 2 ms after its last jump. With the argument "child", the program
// waits for a line of input, and then makes its calls in a child. With "rounds", it makes them for
// each line.
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

typedef long function(long);

long exported(function *next, long n);

#ifdef IS_LIBRARY
long exported(function *next, long n)
{
	return next(n + 1);
}
#else
static jmp_buf escape;
static volatile long sum;
long scale = 10;

KEPT long slow(long n)
{
	return usleep(2000) + n * scale;
}

KEPT long leave(long n)
{
	if (n)
		longjmp(escape, 1);
	return 0;
}

static function *volatile to_slow = slow, *volatile to_leave = leave;

KEPT long by_pointer(long n)
{
	return to_slow(n);
}

KEPT long popular(long n)
{
	return labs(n);
}

KEPT long pong(long n);

KEPT long ping(long n)
{
	return n ? pong(n - 1) : to_slow(7);
}

static function *volatile to_ping = ping;

KEPT long pong(long n)
{
	return to_ping(n);
}

KEPT long is_left(long n)
{
	return to_leave(n);
}

KEPT long not_traced(long n)
{
	return n + 500;
}

KEPT long from_jit(long n)
{
	return to_slow(n);
}

KEPT int compare(const void *left, const void *right)
{
	return strcmp(left, right);
}

KEPT void on_signal(int number)
{
	to_slow(number);
}

// One instruction calls both functions, and the longjmp leads to its return address.
KEPT void dispatch(void)
{
	static function *const volatile handlers[] = { is_left, not_traced, is_left, is_left };
	static volatile int i;

	for (i = 0; i < 4; i++)
		if (!setjmp(escape))
			handlers[i](i < 3);
}

KEPT long call_from_anonymous_code(function *called, long n)
{
#ifdef __x86_64__
	// push %rax; call *%rsi; pop %rcx; ret
	static const unsigned char code[] = { 0x50, 0xff, 0xd6, 0x59, 0xc3 };
#else
	// str x30, [sp, -16]!; blr x1; ldr x30, [sp], 16; ret
	static const unsigned code[] = { 0xf81f0ffe, 0xd63f0020, 0xf84107fe, 0xd65f03c0 };
#endif
	char *page = mmap(NULL, sizeof code, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof code);
	__builtin___clear_cache(page, page + sizeof code);
	return ((long (*)(long, function *))page)(n, called);
}

KEPT void end_round(void)
{
	fflush(stdout);
	sum = 0;
}

#define FOUR(call) call, call, call, call

static void make_calls(void)
{
	function *volatile pointer = by_pointer;
	char letters[][2] = { "b", "a" };

	for (long i = 1; i <= 2; i++) {
		sum += pointer(i);
		sum += exported(slow, i);
	}
	FOUR(FOUR(sum += popular(-3)));
	FOUR(FOUR(sum += popular(-3)));
	FOUR(sum += popular(-3));
	sum += ping(3);
	dispatch();
	qsort(letters, 2, sizeof *letters, compare);
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	sum += call_from_anonymous_code(from_jit, 1);
	printf("%ld %s\n", sum, *letters);
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "rounds")) {
		while (getchar() != EOF) {
			make_calls();
			end_round();
		}
		return 0;
	}
	if (argc > 1 && (getchar() == EOF || fork()))
		return wait(NULL) < 0;
	make_calls();
	return 0;
}
#endif
