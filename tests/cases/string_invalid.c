// Bytes that are no UTF-8, and pointers to nothing.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit(char *text, int n)
#include <stdio.h>
#include <sys/sdt.h>

__attribute__((noipa)) static void fire(const char *text, const char *json)
{
	static int n;

	n++;
	STAP_PROBE2(demo, hit, text, n + 0);
	printf("[%s,%d]\n", json, n);
}

int main(void)
{
	getchar();
	fire("caf\xe9!", "\"caf\\\\xe9!\"");
	fire("\xc0\xaf", "\"\\\\xc0\\\\xaf\"");
	fire("\xed\xa0\x80", "\"\\\\xed\\\\xa0\\\\x80\"");
	fire("cut \xe6\x97", "\"cut \\\\xe6\\\\x97\"");
	fire(NULL, "null");
	fire((char *)8, "null");
	fire((char *)-4096L, "null");
	fire("", "\"\"");
	return 0;
}
