// Every integer width and sign at its extremes, first in memory and then in registers.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit(signed char a, unsigned char b, short c, unsigned short d, int e, unsigned int f, long g, unsigned long h)
#include <limits.h>
#include <stdio.h>
#include <sys/sdt.h>

struct row {
	signed char a;
	unsigned char b;
	short c;
	unsigned short d;
	int e;
	unsigned int f;
	long g;
	unsigned long h;
};

#undef STAP_SDT_ARG_CONSTRAINT
#define STAP_SDT_ARG_CONSTRAINT m
__attribute__((noipa)) static void from_memory(struct row *r)
{
	STAP_PROBE8(demo, hit, r->a, r->b, r->c, r->d, r->e, r->f, r->g, r->h);
}

#undef STAP_SDT_ARG_CONSTRAINT
#define STAP_SDT_ARG_CONSTRAINT r
__attribute__((noipa)) static void from_registers(struct row *r)
{
	STAP_PROBE8(demo, hit, r->a, r->b, r->c, r->d, r->e, r->f, r->g, r->h);
}

static void expect(const struct row *r)
{
	printf("[%d,%u,%d,%u,%d,%u,%ld,%lu]\n", r->a, r->b, r->c, r->d, r->e, r->f, r->g, r->h);
}

int main(void)
{
	struct row rows[] = {
		{ SCHAR_MIN, UCHAR_MAX, SHRT_MIN, USHRT_MAX, INT_MIN, UINT_MAX, LONG_MIN,
		  ULONG_MAX },
		{ SCHAR_MAX, 0, SHRT_MAX, 0, INT_MAX, 0, LONG_MAX, 0 },
		{ -1, 1U << 7, -1, 1U << 15, -1, 1U << 31, -1, 1UL << 63 },
	};

	getchar();
	for (int i = 0; i < 3; i++) {
		from_memory(&rows[i]);
		expect(&rows[i]);
		from_registers(&rows[i]);
		expect(&rows[i]);
	}
	return 0;
}
