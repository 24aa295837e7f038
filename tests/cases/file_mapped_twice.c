// A library that is loaded in two link namespaces and also mapped as plain data.
// build: gcc -O2 -DLIBRARY -fPIC -shared -nostdlib -o libcase.so "$SRC" && gcc -O2 -o case "$SRC"
// probe: demo:hit
#define _GNU_SOURCE 1
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>

#ifdef LIBRARY
#include <sys/sdt.h>

static volatile int total;

void fire(int n)
{
	total += n;
	STAP_PROBE1(demo, hit, total);
}
#else
int main(void)
{
	void *data = mmap(NULL, 65536, PROT_READ, MAP_PRIVATE, open("libcase.so", O_RDONLY), 0);
	void (*one)(int) = dlsym(dlopen("./libcase.so", RTLD_NOW), "fire");
	void (*other)(int) = dlsym(dlmopen(LM_ID_NEWLM, "./libcase.so", RTLD_NOW), "fire");

	if (data == MAP_FAILED || !one || !other || one == other)
		return 1;
	getchar();
	one(1);
	other(100);
	one(1);
	puts("[1]\n[100]\n[2]");
	return 0;
}
#endif
