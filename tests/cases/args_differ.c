// One name at sites that differ in how many arguments they have, and in their sizes.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
#include <stdio.h>
#include <sys/sdt.h>

int main(void)
{
	volatile signed char small = -1;
	volatile unsigned long large = -1UL;

	getchar();
	STAP_PROBE1(demo, hit, small);
	STAP_PROBE3(demo, hit, large, small, 3);
	STAP_PROBE(demo, hit);
	printf("[-1]\n[%lu,-1,3]\n[]\n", large);
	return 0;
}
