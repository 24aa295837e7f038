// Float and double operands left in vector registers.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit(int n, float part, double ratio)
// null allowed: part ratio
// x86 only: its operands are x86 assembly
#include <stdio.h>
#define STAP_SDT_ARG_CONSTRAINT norx
#include <sys/sdt.h>

__attribute__((noipa)) static void fire(int n, float part, double ratio)
{
	STAP_PROBE3(demo, hit, n, part, ratio);
	printf("[%d,%.17g,%.17g]\n", n, part, ratio);
}

int main(void)
{
	getchar();
	for (int i = 1; i <= 3; i++)
		fire(i, i + 0.25f, -0.375 * i);
	return 0;
}
