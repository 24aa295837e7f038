// A string that starts on a page in memory and ends, as its file does, on one that is not.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit(char *text)
#define _GNU_SOURCE 1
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
	static const char text[] = "warm head, cold tail";
	long size = sysconf(_SC_PAGESIZE);
	int fd = memfd_create("text", 0);
	char *pages = mmap(NULL, 3 * size, PROT_READ, MAP_SHARED, fd, 0);

	if (pwrite(fd, text, sizeof text, size - 10) < 0)
		return 1;
	getchar();
	if (pages[size - 10] != 'w' || madvise(pages + size, size, MADV_DONTNEED))
		return 1;
	fire(pages + size - 10);
	return 0;
}
