// One probe inlined at 15 sites, whose operands differ from site to site.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((noipa)) static void expect(int site, long value)
{
	printf("[%d,%ld]\n", site, value);
}

__attribute__((always_inline)) static inline void fire(int site, long value)
{
	STAP_PROBE2(demo, hit, site, value);
	expect(site, value);
}

#define THREE(n)                   \
	fire(n, -(n));             \
	fire((n) + 1, seed * (n)); \
	fire((n) + 2, seed);

__attribute__((noipa)) static void run(long seed)
{
	THREE(0) THREE(3) THREE(6) THREE(9) THREE(12)
}

int main(void)
{
	getchar();
	run(-1001);
	return 0;
}
