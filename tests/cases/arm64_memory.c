// A base with an offset or an index, in each form. A narrow index has other bits above it.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
// arm64 only: its operands are arm64 assembly
#include "written_site.h"

#include <stdio.h>

static signed char a[16];
static short b[16];
static int c[16];
static long d[16];

static void fire_offsets(void)
{
	__asm__ volatile(
		"stp %0, %1, [sp, -16]!\n" SITE(
			"-8@[sp] -8@[sp, 8] -4@[sp,12] -8@[%2] -8@[%2, -16] -8@[%2, #0x18] [%2, 8]") "add sp, sp, 16"
		:
		: "r"(-5L), "r"(-0x700000000L), "r"(d + 2)
		: "memory");
	printf("[-5,%ld,-7,%ld,%ld,%ld,%ld]\n", -0x700000000L, d[2], d[0], d[5], d[3]);
}

static void fire_indexes(long i)
{
	long narrow = 0x1234567800000000 | (unsigned)i;
	long positive = 0x1234567800000000 | (i + 8);

	__asm__ volatile(
		SITE("-1@[%0, %4] -2@[%1, %4, lsl 1] -4@[%2, %4, lsl #2] -8@[%3, %4, sxtx 3]") SITE(
			"-1@[%0, %w5, sxtw] -2@[%1, %w5, sxtw 1] -4@[%2, %w5, sxtw 2] -8@[%3, %w5, sxtw 3]")
		:
		: "r"(a + 8), "r"(b + 8), "r"(c + 8), "r"(d + 8), "r"(i), "r"(narrow)
		: "memory");
	__asm__ volatile(
		SITE("-1@[%0, %w4, uxtw] -2@[%1, %w4, uxtw 1] -4@[%2, %w4, uxtw 2] -8@[%3, %w4, uxtw 3]")
		:
		: "r"(a), "r"(b), "r"(c), "r"(d), "r"(positive)
		: "memory");
	for (int site = 0; site < 3; site++)
		printf("[%d,%d,%d,%ld]\n", a[8 + i], b[8 + i], c[8 + i], d[8 + i]);
}

int main(void)
{
	getchar();
	for (int i = 0; i < 16; i++) {
		a[i] = 40 - 9 * i;
		b[i] = 4000 - 900 * i;
		c[i] = 400000 - 90000 * i;
		d[i] = 40000000000 - 9000000000 * i;
	}
	fire_offsets();
	for (long i = -3; i <= 3; i += 3)
		fire_indexes(i);
	return 0;
}
