// Twelve arguments, the most the header allows: some in registers, some on the stack.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((noipa)) static void fire(int a, long b, int c, long d, int e, long f, int g, long h,
					int i, long j, int k, long l)
{
	STAP_PROBE12(demo, hit, a, b, c, d, e, f, g, h, i, j, k, l);
	printf("[%d,%ld,%d,%ld,%d,%ld,%d,%ld,%d,%ld,%d,%ld]\n", a, b, c, d, e, f, g, h, i, j, k, l);
}

int main(void)
{
	getchar();
	for (int n = 100; n <= 300; n += 100)
		fire(n + 1, -n - 2, n + 3, -n - 4, n + 5, -n - 6, -n - 7, n + 8, -n - 9, n + 10,
		     -n - 11, n + 12);
	return 0;
}
