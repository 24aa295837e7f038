// Floats with no signature: the note alone says that they are floats. The constant may lie at a
// label that the linker drops.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
// null allowed: arg2
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((noipa)) static void fire(float part, double ratio)
{
	STAP_PROBE3(demo, hit, part, ratio, 0.75);
	printf("[%.17g,%.17g,0.75]\n", part, ratio);
}

int main(void)
{
	getchar();
	fire(-1.5f, 0.1);
	fire(0, -1.7976931348623157e308);
	fire(65536.5f, 5e-324);
	return 0;
}
