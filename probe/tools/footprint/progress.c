#include "tools/footprint/progress.h"

#include "common/clock.h"

#include <stdio.h>
#include <sys/ioctl.h>

#define REDRAW_NS (250 * NS_PER_MS)
#define NEW_LINE_NS (5 * NS_PER_S)
#define ERASE_LINE "\r\033[K"

static uint64_t period_ns(const struct progress *progress)
{
	return progress->is_redrawn ? REDRAW_NS : NEW_LINE_NS;
}

static const char *awaited(const struct request *request)
{
	if (request->load)
		return "the load ends";
	if (request->command)
		return "the command ends";
	return request->duration_ns ? "the time is up" : "Ctrl-C";
}

void progress_start(struct progress *progress, const struct request *request, size_t run_number)
{
	char run[48] = "";

	// The load or the command may write to the same terminal, and a redraw would erase their
	// text.
	progress->is_redrawn = isatty(STDERR_FILENO) && !request->load && !request->command;
	progress->started_ns = clock_now_ns();
	progress->next_ns = progress->started_ns + period_ns(progress);
	if (request->repeat > 1)
		snprintf(run, sizeof run, " (run %zu of %zu)", run_number, request->repeat);
	diag_note("measuring the %s of %zu service%s until %s%s",
		  request->syscalls_only ? "system calls" : "kernel functions",
		  request->services.count, request->services.count == 1 ? "" : "s",
		  awaited(request), run);
}

static void redraw(const char *line)
{
	struct winsize window = { .ws_col = 80 };
	size_t room;

	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	room = window.ws_col ? window.ws_col - 1U : SIZE_MAX;
	fprintf(stderr, ERASE_LINE "%.*s",
		(int)text_whole_characters(line, MIN(strlen(line), room)), line);
}

void progress_update(struct progress *progress, const struct monitor *monitor,
		     const struct run *run)
{
	const struct request *request = monitor->request;
	uint64_t now = clock_now_ns();
	char line[2048];
	size_t used;

	if (now < progress->next_ns)
		return;
	progress->next_ns = now + period_ns(progress);
	used = snprintf(line, sizeof line,
			"%llu s, %s so far:", (now - progress->started_ns) / NS_PER_S,
			request->syscalls_only ? "system calls" : "functions");
	for (size_t i = 0; i < request->services.count && used < sizeof line; i++)
		used += snprintf(line + used, sizeof line - used, "%s %s %zu", i ? "," : "",
				 request->services.items[i].name,
				 request->syscalls_only
					 ? monitor_count_syscalls(monitor, i)
					 : run->footprints[i].lists[LIST_FUNCTIONS].count);
	if (progress->is_redrawn)
		redraw(line);
	else
		diag_note("%s", line);
}

void progress_end(const struct progress *progress)
{
	if (progress->is_redrawn)
		fputs(ERASE_LINE, stderr);
}
