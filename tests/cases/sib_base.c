// Base plus index operands at every scale, with and without a displacement; the index may be negative.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
// x86 only: its operands are x86 assembly
#include <stdio.h>
#define STAP_SDT_ARG_CONSTRAINT m
#include <sys/sdt.h>

__attribute__((noipa)) static void fire(signed char *a, short *b, int *c, long *d, long i)
{
	STAP_PROBE4(demo, hit, a[i], b[i], c[i], d[i]);
}

__attribute__((noipa)) static void fire_displaced(signed char *a, short *b, int *c, long *d, long i)
{
	// clang-format off
	__asm__ volatile(STAP_PROBE_ASM(demo, hit, -1@1(%0,%4) -2@-2(%1,%4,2) -4@8(%2,%4,4) -8@-16(%3,%4,8))
			 : : "r"(a), "r"(b), "r"(c), "r"(d), "r"(i) : "memory");
	// clang-format on
}

int main(void)
{
	signed char a[16];
	short b[16];
	int c[16];
	long d[16];

	getchar();
	for (int i = 0; i < 16; i++) {
		a[i] = 40 - 9 * i;
		b[i] = 4000 - 900 * i;
		c[i] = 400000 - 90000 * i;
		d[i] = 40000000000 - 9000000000 * i;
	}
	for (long i = -3; i <= 3; i += 3) {
		fire(a + 8, b + 8, c + 8, d + 8, i);
		printf("[%d,%d,%d,%ld]\n", a[8 + i], b[8 + i], c[8 + i], d[8 + i]);
		fire_displaced(a + 8, b + 8, c + 8, d + 8, i);
		printf("[%d,%d,%d,%ld]\n", a[9 + i], b[7 + i], c[10 + i], d[6 + i]);
	}
	return 0;
}
