// Dumps its stack in the situation that its argument names.
#include "capture.h"

#define FRAME __attribute__((noinline))

static volatile int zero;
static char *volatile kept;

// The call is its last instruction, so the return address lies in the next function.
FRAME void dead_end(void)
{
	capture();
}

static void (*volatile innermost)(void) = dead_end;

// Found through the frame pointer, or with gcc through an expression.
FRAME void realigned(int size)
{
	_Alignas(128) char aligned[128];
	char sized[size];

	kept = aligned;
	kept = sized;
	innermost();
	kept = 0;
}

FRAME void outer(void)
{
	realigned(zero + 100);
	zero = 0;
}

FRAME void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		innermost();
	zero = 0;
}

// As a JIT compiler makes it: a frame pointer and no CFI. On arm64 the record is not at the top.
void without_cfi(void (*callee)(void));
__asm__(".pushsection .text\n.globl without_cfi\n.type without_cfi, %function\nwithout_cfi:\n"
#if defined(__x86_64__)
	"push %rbp; mov %rsp, %rbp; sub $48, %rsp; call *%rdi; leave; ret\n"
#elif defined(__i386__)
	"push %ebp; mov %esp, %ebp; sub $40, %esp; call *8(%ebp); leave; ret\n"
#else
	"stp x29, x30, [sp, -64]!\nmov x29, sp\nblr x0\nldp x29, x30, [sp], 64\nret\n"
#endif
	".size without_cfi, . - without_cfi\n.popsection");

FRAME void faulting_leaf(void)
{
	*kept = 0;
}

FRAME void interrupted(void)
{
	faulting_leaf();
	zero = 0;
}

FRAME void handler(int signal)
{
	outer();
	zero = signal;
}

#if __STDC_HOSTED__
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <time.h>

static void catch_faults(int on_own_stack)
{
	static char memory[1 << 16];

	sigaltstack(&(stack_t){ .ss_sp = memory, .ss_size = sizeof memory }, NULL);
	sigaction(SIGSEGV,
		  &(struct sigaction){ .sa_handler = handler,
				       .sa_flags = on_own_stack ? SA_ONSTACK : 0 },
		  NULL);
}

static void *thread_main(void *argument)
{
	outer();
	return argument;
}

static int compare(const void *left, const void *right)
{
	return (int)(strtod(*(char *const *)left, NULL) - strtod(*(char *const *)right, NULL));
}

// For stepping through: PLT entries, lazy binding, the vDSO, callbacks and assembly.
FRAME void busy(void)
{
	const char *numbers[] = { "3", "1e1", "2.5" };
	struct timespec now;

	raise(SIGSTOP);
	qsort(numbers, 3, sizeof *numbers, compare);
	clock_gettime(CLOCK_MONOTONIC, &now);
	raise(SIGSTOP);
	zero = 0;
}

static inline __attribute__((always_inline)) void run_hosted(char situation)
{
	pthread_t thread;

	if (situation == 'b')
		busy();
	if (situation == 't' && pthread_create(&thread, NULL, thread_main, NULL) == 0)
		pthread_join(thread, NULL);
}
#elif defined(__aarch64__)
// The vDSO's trampoline, which QEMU does not provide.
void __kernel_rt_sigreturn(void);
__asm__(".pushsection .text\nnop\n.globl __kernel_rt_sigreturn\n__kernel_rt_sigreturn:\n"
	"mov x8, #139\nsvc #0\n.size __kernel_rt_sigreturn, 8\n.popsection\n"
	".pushsection .text\n.globl _start\n_start: ldr x0, [sp]\nadd x1, sp, 8\nbl main\n.popsection");

static void catch_faults(int on_own_stack)
{
	enum { CALL_SIGACTION = 134, SEGV = 11, RESTORER = 0x4000000 };
	long action[] = { (long)handler, RESTORER, (long)__kernel_rt_sigreturn, on_own_stack };

	system_call(CALL_SIGACTION, SEGV, action, 0);
}
#else
__asm__(".pushsection .text\n.globl _start\n"
	"_start: pop %eax; mov %esp, %edx; push %edx; push %edx; push %edx; push %eax; call main\n"
	".popsection");
#define catch_faults(on_own_stack)
#endif

int main(int argc, char **argv)
{
	char situation = argv[argc - 1][0];

	if (situation == 'p') // plain
		outer();
	if (situation == 'r' || situation == 'e') // recursive, endless
		recurse(situation == 'r' ? 500 : 5000);
	if (situation == 'j') // jit
		without_cfi(outer);
	if (situation == 's' || situation == 'a') { // signal, alternate stack
		catch_faults(situation == 'a');
		interrupted();
	}
#if __STDC_HOSTED__
	run_hosted(situation);
#endif
	return zero;
}
