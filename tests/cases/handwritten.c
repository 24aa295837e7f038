// Operands as people write them: without a size, in hexadecimal and octal, with an index alone.
// build: gcc -O2 -fno-pie -no-pie -o case "$SRC"
// probe: demo:hit
// x86 only: its operands are x86 assembly
#include <stdio.h>
#include <sys/sdt.h>

long cells[8] = { 10, 11, 12, 13, 14, 15, 16, 17 };

int main(void)
{
	getchar();
	// clang-format off
	__asm__ volatile(STAP_PROBE_ASM(demo, hit, %%rax $7 8(%%rdx) (%%rdx))
			 : : "a"(5L), "d"(cells) : "memory");
	puts("[5,7,11,10]");
	__asm__ volatile(STAP_PROBE_ASM(demo, hit, -8@$0x7f -4@$-0x10 -8@0x18(%%rdx) -8@-0x8(%%rcx) -8@020(%%rdx) 8@$18446744073709551615)
			 : : "d"(cells), "c"(cells + 4) : "memory");
	// clang-format on
	puts("[127,-16,13,13,12,18446744073709551615]");
	// clang-format off
	__asm__ volatile(STAP_PROBE_ASM(demo, hit, -8@cells(,%%rax,8) -8@cells+8(,%%rax,8) -8@8(,%%rdx,1) -8@cells-8(%%rcx,%%rax,8) -8@cells+56 -8@(%%edx,%%eax,8))
			 : : "a"(2L), "d"(cells), "c"(32L) : "memory");
	// clang-format on
	puts("[12,13,11,15,17,12]");
	return 0;
}
