// Booleans, enumerations and other small types, as clang passes them.
// build: clang -O2 -o case "$SRC"
// probe: demo:hit
#include <stdbool.h>
#include <stdio.h>
#include <sys/sdt.h>

enum colour { RED = -3, GREEN = 70000 };

__attribute__((noinline)) static void fire(bool flag, enum colour colour, signed char letter,
					   unsigned short port)
{
	STAP_PROBE4(demo, hit, flag, (int)colour, letter, port);
	printf("[%d,%d,%d,%d]\n", flag, colour, letter, port);
}

int main(void)
{
	getchar();
	fire(true, RED, -100, 65535);
	fire(false, GREEN, 'x', 80);
	return 0;
}
