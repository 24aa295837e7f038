// A grandchild in a session of its own fires after its parent has gone, as a daemon does.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
#include <stdio.h>
#include <sys/sdt.h>
#include <unistd.h>

int main(void)
{
	int ends[2];
	char byte;

	getchar();
	if (pipe(ends))
		return 1;
	if (fork() == 0) {
		pid_t parent = getpid();

		if (setsid() < 0 || fork())
			_exit(0);
		while (getppid() == parent)
			usleep(1000);
		STAP_PROBE1(demo, hit, 1);
		_exit(0);
	}
	close(ends[1]);
	if (read(ends[0], &byte, 1) != 0)
		return 1;
	STAP_PROBE1(demo, hit, 2);
	puts("[1]\n[2]");
	return 0;
}
