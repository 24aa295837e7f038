// A static that the function has just changed. For arm64, gcc names it by a label of its own.
// build: gcc -O2 -DOTHER -c -o other.o "$SRC" && gcc -O2 -o case "$SRC" other.o
// probe: demo:hit
#include <stdio.h>
#include <sys/sdt.h>

void fire_other(int n);

#ifdef OTHER
static volatile long total = 1000;

void fire_other(int n)
#else
static volatile int total;

__attribute__((noipa)) static void fire(int n)
#endif
{
	total += n;
	STAP_PROBE1(demo, hit, total);
}

#ifndef OTHER
int main(void)
{
	getchar();
	fire(-1);
	fire_other(5);
	fire(-2);
	puts("[-1]\n[1005]\n[-3]");
	return 0;
}
#endif
