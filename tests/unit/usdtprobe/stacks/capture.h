// Dumps the caller's stack and exits. It needs no C library, so it builds for any architecture.
#pragma once

#include "dump.h"

#if defined(__x86_64__)
enum { CALL_READ = 0, CALL_WRITE = 1, CALL_EXIT = 231, CALL_OPENAT = 257, SP_WORD = 19 };
#define SYSTEM_CALL(result, number, a, b, c)                   \
	__asm__ volatile("syscall"                             \
			 : "=a"(result)                        \
			 : "0"(number), "D"(a), "S"(b), "d"(c) \
			 : "rcx", "r11", "memory")
#define SAVE_REGISTERS(to)                                                                  \
	__asm__ volatile(                                                                   \
		"mov %%r15, (%0); mov %%r14, 8(%0); mov %%r13, 16(%0); mov %%r12, 24(%0)\n" \
		"mov %%rbp, 32(%0); mov %%rbx, 40(%0); mov %%rsp, 152(%0)\n"                \
		"lea 0(%%rip), %%rax; mov %%rax, 128(%0); mov %%cs, 136(%0)"                \
		:                                                                           \
		: "d"(to)                                                                   \
		: "rax", "memory")
#elif defined(__i386__)
enum { CALL_READ = 3, CALL_WRITE = 4, CALL_EXIT = 252, CALL_OPENAT = 295, SP_WORD = 19 };
#define SYSTEM_CALL(result, number, a, b, c)                   \
	__asm__ volatile("int $0x80"                           \
			 : "=a"(result)                        \
			 : "0"(number), "b"(a), "c"(b), "d"(c) \
			 : "memory")
#define SAVE_REGISTERS(to)                                                            \
	__asm__ volatile("mov %%ebp, 32(%0); mov %%ebx, 40(%0); mov %%esi, 104(%0)\n" \
			 "mov %%edi, 112(%0); mov %%esp, 152(%0)\n"                   \
			 "1: movl $1b, 128(%0); movl $0x23, 136(%0)"                  \
			 :                                                            \
			 : "d"(to)                                                    \
			 : "memory")
#else
enum { CALL_READ = 63, CALL_WRITE = 64, CALL_EXIT = 94, CALL_OPENAT = 56, SP_WORD = 31 };
#define SYSTEM_CALL(result, number, a, b, c)                                            \
	__asm__ volatile("mov x8, %1\nmov x0, %2\nmov x1, %3\nmov x2, %4\nmov x3, #8\n" \
			 "svc #0\nmov %0, x0"                                           \
			 : "=r"(result)                                                 \
			 : "r"(number), "r"(a), "r"(b), "r"(c)                          \
			 : "x0", "x1", "x2", "x3", "x8", "memory")
#define SAVE_REGISTERS(to)                                                \
	__asm__ volatile("str x19, [%0, 152]\nstp x29, x30, [%0, 232]\n"  \
			 "mov x9, sp\nadr x10, .\nstp x9, x10, [%0, 248]" \
			 :                                                \
			 : "r"(to)                                        \
			 : "x9", "x10", "memory")
#endif

static inline __attribute__((always_inline)) long system_call(long number, long a, const void *b,
							      long c)
{
	long result;

	SYSTEM_CALL(result, number, a, b, c);
	return result;
}

static __attribute__((noinline, noreturn)) void capture(void)
{
	enum { PIECE = 256, COPIED = 32768 };
	static struct dump dump;
	long maps = system_call(CALL_OPENAT, 0, "/proc/self/maps", 0), used = 0, got;
	unsigned long at;

	SAVE_REGISTERS(dump.registers);
	while ((got = system_call(CALL_READ, maps, dump.maps + used, sizeof dump.maps - 1 - used)) >
	       0)
		used += got;
	system_call(CALL_WRITE, 1, &dump, sizeof dump);
	for (at = dump.registers[SP_WORD]; at - dump.registers[SP_WORD] < COPIED; at += got)
		if ((got = system_call(CALL_WRITE, 1, (void *)at, PIECE - at % PIECE)) <= 0)
			break;
	for (;;)
		system_call(CALL_EXIT, 0, 0, 0);
}
