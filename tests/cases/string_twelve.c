// Twelve long strings in one hit.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit(char *a, char *b, char *c, char *d, char *e, char *f, char *g, char *h, char *i, char *j, char *k, char *l)
#include <stdio.h>
#include <string.h>
#include <sys/sdt.h>

static char texts[12][4096];

__attribute__((noipa)) static void fire(char **t)
{
	STAP_PROBE12(demo, hit, t[0], t[1], t[2], t[3], t[4], t[5], t[6], t[7], t[8], t[9], t[10],
		     t[11]);
	for (int i = 0; i < 12; i++)
		printf("%c\"%s\"", i ? ',' : '[', t[i]);
	puts("]");
}

int main(void)
{
	char *pointers[12];

	getchar();
	for (int i = 0; i < 12; i++)
		pointers[i] = memset(texts[i], 'a' + i, 4080 + i);
	fire(pointers);
	return 0;
}
