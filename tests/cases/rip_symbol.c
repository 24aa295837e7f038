// Globals named relative to %rip: sym(%rip), off+sym(%rip) as gcc spells it, sym+off(%rip) as clang does.
// build: clang -O2 -fPIE -DOTHER -c -o other.o "$SRC" && gcc -O2 -o case "$SRC" other.o
// probe: demo:hit
// x86 only: its operands are x86 assembly
#include <stdio.h>
#define STAP_SDT_ARG_CONSTRAINT m
#include <sys/sdt.h>

struct totals {
	long first;
	int second;
	short third;
};

extern __attribute__((visibility("hidden"))) int counter;
extern __attribute__((visibility("hidden"))) struct totals totals;
void fire_other(void);

#ifdef OTHER
void fire_other(void)
{
	STAP_PROBE3(demo, hit, counter, totals.second, totals.third);
}
#else
int counter;
struct totals totals;

__attribute__((noipa)) static void fire(void)
{
	STAP_PROBE3(demo, hit, counter, totals.second, totals.third);
}

int main(void)
{
	getchar();
	for (int i = 1; i <= 4; i++) {
		counter = -i;
		totals = (struct totals){ 999, 100000 * i, -300 * i };
		if (i % 2)
			fire();
		else
			fire_other();
		printf("[%d,%d,%d]\n", counter, totals.second, totals.third);
	}
	return 0;
}
#endif
