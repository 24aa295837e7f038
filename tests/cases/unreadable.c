// Operands that cannot be read, between ones that can: nonsense, a missing symbol, a bad address.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
// x86 only: its operands are x86 assembly
#include <stdio.h>
#include <sys/sdt.h>

int main(void)
{
	getchar();
	for (long i = 1; i <= 3; i++) {
		// clang-format off
		__asm__ volatile(STAP_PROBE_ASM(demo, hit, -8@%0 8@%%nonsense -8@%0 4@nowhere(%%rip) -4@16(%0) 8@%%st -4@$9)
				 : : "r"(i));
		// clang-format on
		printf("[%ld,null,%ld,null,null,null,9]\n", i, i);
	}
	return 0;
}
