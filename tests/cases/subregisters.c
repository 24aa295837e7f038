// Operands in the low part of a register whose other bits hold something else.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
// x86 only: its operands are x86 assembly
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((noipa)) static void fire(unsigned long bits)
{
	register unsigned long r8 __asm__("r8") = bits + 1;
	register unsigned long r9 __asm__("r9") = bits + 2;
	register unsigned long r10 __asm__("r10") = bits + 3;

	// clang-format off
	__asm__ volatile(STAP_PROBE_ASM(demo, hit, -1@%%al 1@%%r8b -2@%%r9w 4@%%r10d -4@%%esi -1@%%dil 2@%%dx)
			 : : "a"(bits), "r"(r8), "r"(r9), "r"(r10), "S"(bits + 4), "D"(bits + 5), "d"(bits + 6));
	// clang-format on
	printf("[%d,%u,%d,%u,%d,%d,%u]\n", (signed char)bits, (unsigned char)(bits + 1),
	       (short)(bits + 2), (unsigned)(bits + 3), (int)(bits + 4), (signed char)(bits + 5),
	       (unsigned short)(bits + 6));
}

int main(void)
{
	getchar();
	fire(0x1122334485a6c7e8);
	fire(0xf1e2d3c415263748);
	fire(0xffffffff0000ff00);
	return 0;
}
