// Symbols as absolute addresses in a fixed-address program: $sym, sym(%reg) and a bare sym.
// build: gcc -O2 -fno-pie -no-pie -o case "$SRC"
// probe: demo:hit(char *label, int digit, int count)
// x86 only: its operands are x86 assembly
#include <stdio.h>
#include <sys/sdt.h>

char label[16];
int digits[4] = { 3, -1, 4, -15 };
int count;

__attribute__((noipa)) static void fire(long i)
{
	// clang-format off
	__asm__ volatile(STAP_PROBE_ASM(demo, hit, 8@$label -4@digits(%0) -4@count)
			 : : "r"(i * sizeof(int)) : "memory");
	// clang-format on
	printf("[\"%s\",%d,%d]\n", label, digits[i], count);
}

int main(void)
{
	getchar();
	for (int i = 1; i <= 3; i++) {
		snprintf(label, sizeof label, "round %d", i);
		count = -70000 * i;
		fire(i);
	}
	return 0;
}
