// Strings whose length is another argument, before or after them. They need no terminator.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit(int before, char first[before], char second[after], size_t after)
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <unistd.h>

__attribute__((noipa)) static void fire(int before, const char *first, const char *second,
					size_t after)
{
	STAP_PROBE4(demo, hit, before, first, second, after);
	printf("[%d,\"%.*s\",\"%.*s\",%zu]\n", before, before, first, (int)after, second, after);
}

int main(void)
{
	long size = sysconf(_SC_PAGESIZE);
	char *page =
		mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (mprotect(page + size, size, PROT_NONE))
		return 1;
	memset(page, 'z', size);
	getchar();
	fire(4, "java/lang/Object", "mainly", 4);
	fire(0, "unseen", "x", 1);
	fire(5, page + size - 5, page + size - 4096, 4096);
	return 0;
}
