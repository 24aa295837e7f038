#include "patch/progress.h"

#include "common/clock.h"
#include "common/procfs.h"

enum { ENOUGH_NS = 50000, NAP_US = 200 };

#define PATIENCE_NS (60 * NS_PER_MS)

// How long a thread that is ready to run has run in all; and 0 for any other.
static uint64_t run_time_ns(pid_t thread)
{
	struct thread_stat stat;
	char *text = !thread_stat_read(thread, &stat) && stat.state == 'R'
			     ? read_process_file(thread, "schedstat", NULL)
			     : NULL;
	uint64_t time_ns = text ? strtoull(text, NULL, 10) : 0;

	free(text);
	return time_ns;
}

void progress_await(pid_t pid)
{
	uint64_t deadline = clock_now_ns() + PATIENCE_NS, *before, now;
	pid_list threads = { 0 };

	procfs_threads(pid, &threads);
	before = xcalloc(threads.count + 1, sizeof *before);
	for (size_t i = 0; i < threads.count; i++)
		before[i] = run_time_ns(threads.items[i]);
	usleep(NAP_US);
	for (size_t i = 0; i < threads.count; i++)
		while (before[i] && (now = run_time_ns(threads.items[i])) &&
		       now < before[i] + ENOUGH_NS && clock_now_ns() < deadline)
			usleep(NAP_US);
	free(before);
	vec_free(&threads);
}
