// Constant strings on pages that the program has not yet touched when the probe fires.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit(int n, char *text)
#include <stdio.h>
#include <sys/sdt.h>

// The gaps keep each string beyond the pages that the kernel maps around a nearby fault.
static const struct {
	char before[128 * 1024];
	char text[32];
	char after[128 * 1024];
} far[] = { { .text = "first cold page" },
	    { .text = "second cold page" },
	    { .text = "third cold page" } };

__attribute__((noipa)) static void fire(int n, const char *text)
{
	STAP_PROBE2(demo, hit, n, text);
	printf("[%d,\"%s\"]\n", n, text);
}

int main(void)
{
	getchar();
	for (int i = 0; i < 3; i++)
		fire(i, far[i].text);
	return 0;
}
