// The program reads a library's semaphore, so a copy relocation moves that into the program.
// build: gcc -O2 -DLIBRARY -fPIC -shared -o libcase.so "$SRC" && gcc -O2 -fno-pie -no-pie -o case "$SRC" -L. -lcase -Wl,-rpath,'$ORIGIN'
// probe: demo:hit
#include <stdio.h>

void fire(int n);

#ifdef LIBRARY
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short demo_hit_semaphore;

void fire(int n)
{
	if (demo_hit_semaphore)
		STAP_PROBE1(demo, hit, n);
}
#else
extern volatile unsigned short demo_hit_semaphore;

int main(void)
{
	getchar();
	for (int i = 1; i <= 3; i++) {
		if (demo_hit_semaphore)
			fire(i);
		printf("[%d]\n", i);
	}
	return 0;
}
#endif
