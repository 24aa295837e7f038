// One name with two semaphores in one file, beside a probe whose semaphore must stay down.
// build: gcc -O2 -DOTHER -c -o other.o "$SRC" && gcc -O2 -o case "$SRC" other.o
// probe: demo:hit
#include <stdio.h>
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

__attribute__((used, section(".probes"))) static volatile unsigned short demo_hit_semaphore,
	demo_unwanted_semaphore;

void fire_other(int n);

__attribute__((noipa)) static void fire(int n)
{
	if (demo_hit_semaphore)
		STAP_PROBE2(demo, hit, n, demo_unwanted_semaphore);
	STAP_PROBE(demo, unwanted);
	printf("[%d,0]\n", n);
}

#ifdef OTHER
void fire_other(int n)
{
	fire(n);
}
#else
int main(void)
{
	getchar();
	fire(1);
	fire_other(2);
	fire(3);
	return 0;
}
#endif
