// The second byte of a register, and registers wider or narrower than their operand's size.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
// x86 only: its operands are x86 assembly
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((noipa)) static void fire(unsigned long bits)
{
	// clang-format off
	__asm__ volatile(STAP_PROBE_ASM(demo, hit, -1@%%ah 1@%%bh -1@%%ch 1@%%dh -1@%%rax 2@%%ebx -4@%%rcx 1@%%sil)
			 : : "a"(bits), "b"(bits + 0x100), "c"(bits + 0x200), "d"(bits + 0x300), "S"(bits));
	// clang-format on
	printf("[%d,%u,%d,%u,%d,%u,%d,%u]\n", (signed char)(bits >> 8),
	       (unsigned char)((bits + 0x100) >> 8), (signed char)((bits + 0x200) >> 8),
	       (unsigned char)((bits + 0x300) >> 8), (signed char)bits,
	       (unsigned short)(bits + 0x100), (int)(bits + 0x200), (unsigned char)bits);
}

int main(void)
{
	getchar();
	fire(0x1122334485a6c7e8);
	fire(0xf1e2d3c415267e48);
	return 0;
}
