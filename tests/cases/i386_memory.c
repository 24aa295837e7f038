// A 32-bit program's symbols, indexes that wrap at 32 bits, eight-byte values and a semaphore.
// build: gcc -m32 -O2 -ffreestanding -fno-pie -fno-stack-protector -nostdlib -static -I/usr/include/x86_64-linux-gnu -o case "$SRC"
// probe: demo:hit
// x86 only: it is an i386 program
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

enum { CALL_EXIT = 1, CALL_READ = 3, CALL_WRITE = 4 };

__attribute__((section(".probes"))) volatile unsigned short demo_hit_semaphore;
int cells[4] = { 10, -11, 12, -13 };
long long wide = -5000000000;

static void call(int number, int a, const void *b, int c)
{
	__asm__ volatile("int $0x80" : "+a"(number) : "b"(a), "c"(b), "d"(c) : "memory");
}

__attribute__((force_align_arg_pointer)) void _start(void)
{
	static const char expected[] = "[-11,-13,12,-5000000000,-1,4294967295,\"narrow\"]\n";
	char byte;

	call(CALL_READ, 0, &byte, 1);
	if (demo_hit_semaphore)
		// clang-format off
		__asm__ volatile(STAP_PROBE_ASM(demo, hit, -4@(%%edx,%%eax,4) -4@cells+12 -4@cells+12(,%%eax,4) -8@wide -1@%%ah 4@%%eax 4@%%ecx)
				 : : "a"(-1), "d"(cells + 2), "c"("narrow") : "memory");
	// clang-format on
	call(CALL_WRITE, 1, expected, sizeof expected - 1);
	call(CALL_EXIT, 0, 0, 0);
}
