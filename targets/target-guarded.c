// Prepares a probe's arguments only while a tracer has raised the probe's semaphore.
// usage: target-guarded [REQUESTS]    ten requests a second, without end by default
// Try: sudo usdtprobe -p PID --sig targets/guarded.d 'request-*'
#include "guarded-probes.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void serve(unsigned id)
{
	int start_enabled = GUARDED_REQUEST_START_ENABLED() != 0;
	int done_enabled = GUARDED_REQUEST_DONE_ENABLED() != 0;

	if (start_enabled) {
		char path[32];

		snprintf(path, sizeof path, "/item/%u", id);
		GUARDED_REQUEST_START(id, path);
	}
	if (done_enabled)
		GUARDED_REQUEST_DONE(id, id % 5 ? 200 : 404);
	printf("id=%u start_enabled=%d done_enabled=%d\n", id, start_enabled, done_enabled);
}

int main(int argc, char **argv)
{
	long requests = argc > 1 ? atol(argv[1]) : 0;

	setlinebuf(stdout);
	printf("pid = %d\n", getpid());
	for (unsigned id = 1;; id++) {
		serve(id);
		if (id == requests)
			return 0;
		usleep(100000);
	}
}
