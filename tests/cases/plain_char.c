// A plain char is signed on x86-64 and unsigned on arm64, in a signature as in the program.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit(char plain, signed char with_sign, unsigned char without)
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((noipa)) static void fire(char plain)
{
	STAP_PROBE3(demo, hit, plain, (signed char)plain, (unsigned char)plain);
	printf("[%d,%d,%d]\n", plain, (signed char)plain, (unsigned char)plain);
}

int main(void)
{
	getchar();
	fire((char)200);
	fire(5);
	return 0;
}
