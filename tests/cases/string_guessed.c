// With no signature, an argument that points to text shows as text, wherever that lies.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>

__attribute__((noipa)) static void fire(const char *text, const void *other)
{
	STAP_PROBE2(demo, hit, text, other);
	if (text)
		printf("[\"%s\",%lu]\n", text, (unsigned long)other);
	else
		printf("[null,%lu]\n", (unsigned long)other);
}

int main(void)
{
	static const unsigned char binary[] = { 1, 2, 0xff, 0xfe, 0 };
	char on_stack[] = "on the stack", *on_heap = strdup("on the heap, caf\u00e9");

	getchar();
	for (int round = 0; round < 3; round++) {
		fire("a constant", binary);
		fire(NULL, NULL);
		fire(on_stack, (void *)12345);
		fire("", (void *)0x123456789000);
		fire(on_heap, (void *)-1L);
	}
	free(on_heap);
	return 0;
}
