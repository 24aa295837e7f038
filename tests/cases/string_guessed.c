// With no signature, one argument is by turns text, a number and a pointer to something else.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sdt.h>

__attribute__((noipa)) static void fire(const void *value, int is_text)
{
	STAP_PROBE1(demo, hit, value);
	if (is_text)
		printf("[\"%s\"]\n", (const char *)value);
	else
		printf("[%lu]\n", (unsigned long)value);
}

int main(void)
{
	static const unsigned char binary[] = { 1, 2, 0xff, 0xfe, 0 };
	char on_stack[] = "on the stack", *on_heap = strdup("on the heap, caf\u00e9");

	getchar();
	for (int round = 0; round < 3; round++) {
		fire("a constant", 1);
		fire(NULL, 0);
		fire(on_stack, 1);
		fire((void *)12345, 0);
		fire(binary, 0);
		fire((void *)0x123456789000, 0);
		fire(on_heap, 1);
		fire((void *)-1L, 0);
	}
	free(on_heap);
	return 0;
}
