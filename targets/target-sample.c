// Fires one probe a second. Try: sudo usdtprobe -p PID test-probe
#include <stdio.h>
#include <sys/sdt.h>
#include <unistd.h>

int main(void)
{
	setlinebuf(stdout);
	printf("pid = %d\n", getpid());
	for (unsigned counter = 1;; counter++) {
		sleep(1);
		printf("counter=%u\n", counter);
		// clang-format off
		DTRACE_PROBE2(target-sample, test-probe, counter, "hello");
		// clang-format on
	}
}
