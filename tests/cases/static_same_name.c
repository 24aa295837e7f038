// Three source files, each with a static variable of the same name, and a global of that name too.
// build: for n in 1 2 3; do cp "$SRC" unit$n.c; done && gcc -O2 -DOTHER=1 -c unit1.c && gcc -O2 -DOTHER=2 -c unit2.c && clang -O2 -fPIE -DOTHER=3 -c unit3.c && gcc -O2 -o case "$SRC" unit2.o unit1.o unit3.o
// probe: demo:hit
#include <stdio.h>
#define STAP_SDT_ARG_CONSTRAINT m
#include <sys/sdt.h>

void fire1(void), fire2(void), fire3(void);

#ifdef OTHER
#define FIRE(n) FIRE_(n)
#define FIRE_(n) fire##n

static volatile int counter = 100 * OTHER;

void FIRE(OTHER)(void)
{
	counter++;
	STAP_PROBE1(demo, hit, counter);
	printf("[%d]\n", counter);
}
#else
volatile int counter = -5;

int main(void)
{
	getchar();
	for (int i = 0; i < 2; i++) {
		fire1();
		fire2();
		fire3();
		STAP_PROBE1(demo, hit, counter);
		printf("[%d]\n", counter);
	}
	return 0;
}
#endif
