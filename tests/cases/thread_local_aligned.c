// Thread-locals in a block whose size is no multiple of its alignment, from gcc and from clang.
// build: clang -O2 -fPIE -DOTHER -c -o other.o "$SRC" && gcc -O2 -o case "$SRC" other.o
// probe: demo:hit
#include <stdio.h>
#include <sys/sdt.h>

void fire_other(void);

static __thread volatile int slots[3] __attribute__((aligned(128))) = { 1, 2, 3 };
static __thread volatile signed char last;

__attribute__((noinline)) static void fire(int n)
{
	slots[2] += n;
	last--;
	STAP_PROBE3(demo, hit, slots[0], slots[2], last);
	printf("[%d,%d,%d]\n", slots[0], slots[2], last);
}

#ifdef OTHER
void fire_other(void)
{
	fire(1000);
}
#else
int main(void)
{
	getchar();
	fire(10);
	fire_other();
	return 0;
}
#endif
