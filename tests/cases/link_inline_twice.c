// A C++ inline function in two source files, of which the linker keeps one copy.
// build: gxx -O2 -DOTHER -c -o other.o "$SRC" && gxx -O2 -fuse-ld=gold -o case "$SRC" -x none other.o
// probe: demo:hit
#include <stdio.h>
#include <sys/sdt.h>

void fire_other(int n);

__attribute__((noipa)) inline void fire(int n)
{
	STAP_PROBE1(demo, hit, n);
	printf("[%d]\n", n);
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
	return 0;
}
#endif
