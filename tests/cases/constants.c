// Constants of every width and sign. Compilers write a large unsigned one as a negative number.
// build: clang -O2 -DOTHER -c -o other.o "$SRC" && gcc -O2 -o case "$SRC" other.o
// probe: demo:hit
#include <limits.h>
#include <stdio.h>
#include <sys/sdt.h>

void fire_other(void);

static void fire(void)
{
	STAP_PROBE10(demo, hit, (signed char)-128, (unsigned char)255, (short)-32768,
		     (unsigned short)65535, INT_MIN, UINT_MAX, LONG_MIN, ULONG_MAX, LONG_MAX, 0);
	printf("[-128,255,-32768,65535,%d,%u,%ld,%lu,%ld,0]\n", INT_MIN, UINT_MAX, LONG_MIN,
	       ULONG_MAX, LONG_MAX);
}

#ifdef OTHER
void fire_other(void)
{
	fire();
}
#else
int main(void)
{
	getchar();
	fire();
	fire_other();
	return 0;
}
#endif
