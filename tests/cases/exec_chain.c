// A guarded probe in a program that replaces itself, from its main thread and from another.
// build: gcc -O2 -pthread -o case "$SRC"
// probe: demo:hit
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short demo_hit_semaphore;

static void *exec_last(void *unused)
{
	execl("./case", "case", "second", "third", NULL);
	return unused;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc == 1)
		getchar();
	if (demo_hit_semaphore)
		STAP_PROBE1(demo, hit, argc);
	printf("[%d]\n", argc);
	fflush(stdout);
	if (argc == 1)
		return execl("./case", argv[0], "second", NULL);
	if (argc == 2)
		return pthread_create(&thread, NULL, exec_last, NULL) || pause();
	return 0;
}
