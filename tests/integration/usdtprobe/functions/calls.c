// Calls functions of every awkward shape, a known number of times each. It prints a sum of all
// their results, which no tracer may change.
#include <pthread.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sdt.h>
#include <ucontext.h>
#include <unistd.h>

#ifdef __clang__
#define KEPT __attribute__((noinline))
#else
#define KEPT __attribute__((noipa))
#endif

static volatile long sink;

KEPT long leaf(long n)
{
	return n * 3 + sink;
}

KEPT void empty(void)
{
	__asm__ volatile("");
}

KEPT void marked(long n)
{
	STAP_PROBE1(calls, inside, n);
}

KEPT long many(int a, long b, const char *c, short d, long e, long f, long g, long h, long i, int j)
{
	return a + b + *c + d + e + f + g + h + i + j;
}

KEPT long descend(int n)
{
	long below = n ? descend(n - 1) : 0;

	sink = 0;
	return below + 1;
}

KEPT long tail_in_file(long n)
{
	return leaf(n + 1);
}

KEPT int tail_to_library(int microseconds)
{
	return usleep(microseconds);
}

KEPT int tail_twice(int microseconds)
{
	return tail_to_library(microseconds + 1);
}

KEPT long tail_by_pointer(long (*function)(long), long n)
{
	return function(n);
}

KEPT long tail_if(long n)
{
	return n & 1 ? labs(atol("7")) + sink : atol(n & 2 ? "5" : "6");
}

KEPT int is_odd(int n);

KEPT int is_even(int n)
{
	return n ? is_odd(n - 1) : 1;
}

KEPT int is_odd(int n)
{
	return n ? is_even(n - 1) : 0;
}

KEPT long choose(int n, long x)
{
	switch (n) {
	case 0:
		return x + sink;
	case 1:
		return x * 5;
	case 2:
		return x - 7;
	case 3:
		return x ^ 9;
	case 4:
		return x << 4;
	case 5:
		return -x;
	default:
		return 0;
	}
}

KEPT __attribute__((cold)) long rarely(long n)
{
	return n + sink;
}

KEPT long with_cold_part(long n)
{
	if (n == 3)
		return rarely(n) + rarely(n + 1);
	return n;
}

static __attribute__((noinline)) long cloned(long n, long constant, long unused)
{
	(void)unused;
	return n * constant + sink;
}

static inline __attribute__((always_inline)) void inlined(long value)
{
	sink = value;
	sink = 0;
}

static long chosen_one(long n)
{
	return n + 100;
}

static long chosen_other(long n)
{
	return n + 200;
}

__attribute__((used)) static long (*resolve_chosen(void))(long)
{
	return sink ? chosen_other : chosen_one;
}

long chosen(long n) __attribute__((ifunc("resolve_chosen")));

// The first instruction of count_down is the head of its loop, has_data has the bytes of a return
// that never run, and shares_code jumps into the middle of shared.
long count_down(long n), has_data(void), shared(long n), shares_code(long n), jumps_if(long n);
#define FUNCTION(name, code)                                                               \
	".globl " #name "\n.type " #name ", %function\n" #name ":\n" code "\n.size " #name \
	", .-" #name "\n"
#ifdef __x86_64__
__asm__(".pushsection .text\n" FUNCTION(count_down, "dec %rdi; jg count_down; mov %rdi, %rax; ret")
		FUNCTION(has_data, "jmp 2f; 1: .byte 0xc3, 0xc3; 2: movzwl 1b(%rip), %eax; ret")
			FUNCTION(shared,
				 "mov %rdi, %rax; 3: test %rax, %rax; js 4f; inc %rax; 4: ret")
				FUNCTION(shares_code, "lea 10(%rdi), %rax; jmp 3b") FUNCTION(
					jumps_if,
					"cmp $2, %rdi; jl labs@PLT; mov $-1, %rax; ret") ".popsection");
#else
__asm__(".pushsection .text\n.balign 4\n" FUNCTION(count_down,
						   "subs x0, x0, 1; b.gt count_down; ret")
		FUNCTION(has_data, "b 2f; 1: .word 0xd65f03c0; 2: ldr w0, 1b; ret") FUNCTION(
			shared, "mov x1, x0; 3: mov x0, x1; tbnz x1, 63, 4f; add x0, x0, 1; 4: ret")
			FUNCTION(shares_code, "add x1, x0, 10; b 3b") FUNCTION(
				jumps_if,
				"cmp x0, 2; b.ge 5f; b labs; 5: mov x0, -1; ret") ".popsection");
#endif

static jmp_buf escape;

KEPT long jumps_out(int n)
{
	if (n & 1)
		longjmp(escape, 1);
	return n;
}

KEPT long is_jumped_over(int n)
{
	return jumps_out(n) + 1;
}

KEPT long survives(int n)
{
	if (setjmp(escape))
		return leaf(-1) + 2;
	return is_jumped_over(n) + 1;
}

KEPT void *is_cancelled(void *ready)
{
	pthread_barrier_wait(ready);
	while (pause())
		sink = 0;
	return NULL;
}

static ucontext_t main_context, other_context;

KEPT long yields(long n, ucontext_t *from, ucontext_t *to)
{
	swapcontext(from, to);
	return n;
}

static void coroutine(void)
{
	yields(2, &other_context, &main_context);
}

// The first call to yields returns while the second is still running.
static long overlap(void)
{
	static char stack[1 << 16];
	long result;

	getcontext(&other_context);
	other_context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof stack };
	other_context.uc_link = &main_context;
	makecontext(&other_context, coroutine, 0);
	result = yields(1, &main_context, &other_context);
	swapcontext(&main_context, &other_context);
	return result;
}

static void cancel_a_thread(void)
{
	pthread_barrier_t ready;
	pthread_t thread;

	pthread_barrier_init(&ready, NULL, 2);
	pthread_create(&thread, NULL, is_cancelled, &ready);
	pthread_barrier_wait(&ready);
	pthread_cancel(thread);
	pthread_join(thread, NULL);
}

int main(void)
{
	long sum = 0;

	for (int i = 0; i < 4 + sink; i++) {
		empty();
		marked(i);
		inlined(i);
		sum += tail_in_file(i);
		sum += leaf(100);
		sum += tail_by_pointer(leaf, 200);
		sum += tail_if(i) + choose(i + 2, 1000) + with_cold_part(i) + cloned(i, 7, sink) +
		       chosen(i);
		sum += count_down(5) + has_data() + shared(i) + shares_code(i) + jumps_if(i);
		sum += survives(i);
	}
	sum += many(-1, 2, "three", -4, 5, 6, 7, 8, 9, -10);
	sum += descend(3) + is_even(6);
	sum += tail_to_library(2000) + tail_twice(2000);
	sum += overlap();
	cancel_a_thread();
	printf("%ld\n", sum);
	return 0;
}
