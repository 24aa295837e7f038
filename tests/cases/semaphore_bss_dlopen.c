// A library's semaphore in .bss, which the loader clears after it has mapped the code.
// build: gcc -O2 -DLIBRARY -fPIC -shared -o libcase.so "$SRC" && gcc -O2 -o case "$SRC"
// probe: demo:hit
#ifdef LIBRARY
#include <stdio.h>
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

__attribute__((visibility("hidden"))) volatile unsigned short demo_hit_semaphore;

void fire(int n)
{
	if (demo_hit_semaphore)
		STAP_PROBE1(demo, hit, n);
	printf("[%d]\n", n);
}

__attribute__((constructor)) static void start(void)
{
	fire(-1);
}
#else
#include <dlfcn.h>
#include <stdio.h>
#include <sys/sdt.h>

int main(void)
{
	getchar();
	STAP_PROBE1(demo, hit, 0);
	puts("[0]");
	for (int i = 1; i <= 2; i++) {
		void *library = dlopen("./libcase.so", RTLD_NOW);

		((void (*)(int))dlsym(library, "fire"))(i);
		dlclose(library);
	}
	return 0;
}
#endif
