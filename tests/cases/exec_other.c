// A program with no probe starts one that has: by posix_spawn, by a shell, and by exec.
// build: gcc -O2 -DOTHER -o other "$SRC" && gcc -O2 -o case "$SRC"
// probe: demo:hit
// launch only: the probe arrives after the wait
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#ifdef OTHER
#define _SDT_HAS_SEMAPHORES 1
#include <sys/sdt.h>

__attribute__((section(".probes"))) volatile unsigned short demo_hit_semaphore;

int main(int argc, char **argv)
{
	int n = atoi(argv[argc - 1]);

	if (demo_hit_semaphore)
		STAP_PROBE1(demo, hit, n);
	printf("[%d]\n", n);
	return 0;
}
#else
int main(void)
{
	pid_t child;

	if (posix_spawn(&child, "./other", NULL, NULL, (char *[]){ "other", "1", NULL }, NULL) ||
	    wait(NULL) != child || system("./other 2; ./other 3"))
		return 1;
	return execl("./other", "other", "4", NULL);
}
#endif
