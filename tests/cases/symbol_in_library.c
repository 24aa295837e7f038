// A library's own variables, which lie relative to wherever it was loaded.
// build: gcc -O2 -DLIBRARY -fPIC -shared -o libcase.so "$SRC" && gcc -O2 -o case "$SRC" -L. -lcase -Wl,-rpath,'$ORIGIN'
// probe: demo:hit
#include <stdio.h>

void fire(void);

#ifdef LIBRARY
#define STAP_SDT_ARG_CONSTRAINT m
#include <sys/sdt.h>

static volatile int in_data = 17;
static volatile long in_bss[3000];

void fire(void)
{
	in_bss[2999] -= in_data++;
	STAP_PROBE2(demo, hit, in_data, in_bss[2999]);
	printf("[%d,%ld]\n", in_data, in_bss[2999]);
}
#else
int main(void)
{
	getchar();
	fire();
	fire();
	return 0;
}
#endif
