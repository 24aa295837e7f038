// One name in a program and two libraries, with a semaphore in each, and blanks in their paths.
// build: mkdir 'my libs' && gcc -O2 -DLIBRARY=first -fPIC -shared -o 'my libs/libone two.so' "$SRC" && gcc -O2 -DLIBRARY=second -fPIC -shared -o 'my libs/libx (deleted).so' "$SRC" && gcc -O2 -o case "$SRC" -L'my libs' '-lone two' '-lx (deleted)' -Wl,-rpath,'$ORIGIN/my libs'
// probe: demo:hit
#include <stdio.h>
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

__attribute__((used, section(".probes"))) static volatile unsigned short demo_hit_semaphore;

void first(int n), second(int n);

static void fire(int n)
{
	if (demo_hit_semaphore)
		STAP_PROBE1(demo, hit, n);
	printf("[%d]\n", n);
}

#ifdef LIBRARY
void LIBRARY(int n)
{
	fire(n);
}
#else
int main(void)
{
	getchar();
	first(1);
	fire(2);
	second(3);
	first(4);
	return 0;
}
#endif
