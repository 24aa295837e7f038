// Two semaphores side by side, so that one is not aligned as an arm64 instruction is.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit*
#include <stdio.h>
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short demo_hit1_semaphore,
	demo_hit2_semaphore;

int main(void)
{
	getchar();
	if (demo_hit1_semaphore)
		STAP_PROBE1(demo, hit1, 1);
	if (demo_hit2_semaphore)
		STAP_PROBE1(demo, hit2, 2);
	puts("[1]\n[2]");
	return 0;
}
