// Strings of each length around the powers of two, up to the default limit, each after a longer one.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit(char *text, int length)
#include <stdio.h>
#include <sys/sdt.h>

static char area[4097];

__attribute__((noipa)) static void fire(const char *text, int length)
{
	STAP_PROBE2(demo, hit, text, length);
	printf("[\"%s\",%d]\n", text, length);
}

int main(void)
{
	getchar();
	for (int i = 0; i < 4096; i++)
		area[i] = 'a' + i % 23;
	for (int length = 4096; length >= 0; length--) {
		area[length] = 0;
		if (length < 70 || (length + 2) % 64 <= 4)
			fire(area, length);
	}
	return 0;
}
