// A library whose constructor fires is first opened by a thread of a forked child.
// build: gcc -O2 -DLIBRARY -fPIC -shared -o libcase.so "$SRC" && gcc -O2 -pthread -o case "$SRC"
// probe: demo:hit
// launch only: the library arrives after the wait
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef LIBRARY
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

__attribute__((used, section(".probes"))) static volatile unsigned short demo_hit_semaphore;

__attribute__((constructor)) static void start(void)
{
	if (demo_hit_semaphore)
		STAP_PROBE1(demo, hit, 7);
	puts("[7]");
	fflush(stdout);
}
#else
static void *load(void *path)
{
	return dlopen(path, RTLD_NOW);
}

int main(void)
{
	pthread_t thread;

	if (fork() == 0)
		return pthread_create(&thread, NULL, load, "./libcase.so") ||
		       pthread_join(thread, NULL);
	return wait(NULL) < 0 || !load("./libcase.so");
}
#endif
