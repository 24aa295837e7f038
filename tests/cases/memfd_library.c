// A library finished at run time and loaded from a memfd, so that its probe is in no file on disk.
// It is loaded before the program waits.
// build: gcc -O2 -DLIBRARY -fPIC -shared -o blank.bin "$SRC" && gcc -O2 -o case "$SRC" && rm blank.bin
// probe: demo:hit
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef LIBRARY
#include <sys/sdt.h>

void fire(int n)
{
	STAP_PROBE1(demo, qqq, n);
	printf("[%d]\n", n);
}
#else
__asm__(".pushsection .data\n"
	"image: .incbin \"blank.bin\"\n"
	"image_end:\n"
	".popsection");
__attribute__((visibility("hidden"))) extern char image[], image_end[];

int main(void)
{
	ssize_t size = image_end - image;
	char *names = memmem(image, size, "demo\0qqq", 9);
	int fd = memfd_create("made", 0);
	void (*fire)(int);
	void *library;
	char path[32];

	if (!names || fd < 0)
		return 1;
	memcpy(names, "demo\0hit", 9);
	if (write(fd, image, size) != size)
		return 1;
	snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
	library = dlopen(path, RTLD_NOW);
	fire = library ? dlsym(library, "fire") : NULL;
	if (!fire)
		return 1;

	getchar();
	for (int i = 1; i <= 3; i++)
		fire(-i);
	return 0;
}
#endif
