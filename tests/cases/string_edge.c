// Strings that end on the last byte of a mapping, or start on its first, with nothing beyond.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit(char *text)
#include <stdio.h>
#include <sys/mman.h>
#include <sys/sdt.h>
#include <unistd.h>

__attribute__((noipa)) static void fire(const char *text)
{
	STAP_PROBE1(demo, hit, text);
	printf("[\"%s\"]\n", text);
}

int main(void)
{
	static const int lengths[] = { 0, 1, 7, 8, 9, 63, 64, 255, 256, 4095 };
	long size = sysconf(_SC_PAGESIZE);
	char *page = mmap(NULL, 3 * size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	page += size;
	if (mprotect(page, size, PROT_READ | PROT_WRITE) || munmap(page + size, size))
		return 1;
	getchar();
	for (long i = 0; i < size - 1; i++)
		page[i] = 'a' + i % 26;
	for (int i = 0; i < 10; i++)
		fire(page + size - 1 - lengths[i]);
	return 0;
}
