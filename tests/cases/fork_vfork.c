// A child that shares its parent's memory fires at once, and the parent after it.
// build: gcc -O2 -o case "$SRC"
// probe: demo:hit
#include <stdio.h>
#include <sys/sdt.h>
#include <sys/wait.h>
#include <unistd.h>

int main(void)
{
	getchar();
	for (int i = 1; i <= 3; i++) {
		if (vfork() == 0) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
			STAP_PROBE1(demo, hit, -i); // NOLINT(clang-analyzer-unix.Vfork)
			_exit(0);
		}
		wait(NULL);
		STAP_PROBE1(demo, hit, i);
		printf("[%d]\n[%d]\n", -i, i);
	}
	return 0;
}
