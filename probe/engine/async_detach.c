#include "engine/async_detach.h"

#include "common/procfs.h"
#include "common/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/wait.h>

enum { CHILDREN_MAX = 8, LEFT_MAX = 16, POLL_US = 100 };

// Whoever attaches to a tracepoint that has just lost its last user waits for a grace period. The
// hooks do nothing by now, so they stay a little, in case another run follows at once.
enum { TRACEPOINT_GRACE_US = 100000 };

static bool is_listed(const int *fds, size_t count, int fd)
{
	for (size_t i = 0; i < count; i++)
		if (fds[i] == fd)
			return true;
	return false;
}

// The child closes the descriptors once the gate is closed, by when it is the last to hold them.
static pid_t hand_over(const int *fds, size_t count, int gate, useconds_t delay_us)
{
	pid_t child = worker_fork("usdt-detach");
	int last = gate;
	char byte;

	if (child < 0)
		uprobe_close_links(fds, count);
	for (size_t i = 0; i < count; i++) {
		last = MAX(last, fds[i]);
		if (child > 0)
			close(fds[i]);
	}
	if (child)
		return child;
	close_range(last + 1, ~0U, 0);
	for (int fd = 0; fd < last; fd++)
		if (fd != gate && !is_listed(fds, count, fd))
			close(fd);
	TEMP_FAILURE_RETRY(read(gate, &byte, 1));
	if (delay_us)
		usleep(delay_us);
	for (size_t i = 0; i < count; i++)
		close(fds[i]);
	_exit(EXIT_SUCCESS);
}

static bool file_has(pid_t child, const char *name, const char *function)
{
	char *text = read_process_file(child, name, NULL);
	bool has_it = text && strstr(text, function);

	free(text);
	return has_it;
}

// Whether the child has taken the breakpoints out, and only waits for a grace period. Only its
// stack tells the first such wait from one that comes before, and that needs CAP_SYS_ADMIN. If the
// kernel waits in functions of other names, this is true only once the child has exited.
static bool has_only_to_wait(pid_t child)
{
	return file_has(child, "wchan", "synchronize_srcu") ||
	       file_has(child, "stack", "uprobe_unregister_sync") || waitpid(child, NULL, WNOHANG);
}

void async_detach_uprobes(fd_list *links)
{
	pid_t children[CHILDREN_MAX] = { 0 };
	int gate[2];

	if (!links->count || links->count > CHILDREN_MAX || !uprobe_has_multi() ||
	    pipe2(gate, O_CLOEXEC)) {
		uprobe_detach(links);
		return;
	}
	for (size_t i = 0; i < links->count; i++)
		children[i] = hand_over(&links->items[i], 1, gate[0], 0);
	close(gate[0]);
	close(gate[1]);
	for (size_t i = 0; i < links->count; i++)
		while (children[i] > 0 && !has_only_to_wait(children[i]))
			usleep(POLL_US);
	vec_free(links);
}

// A child closes one at a time, so many tracepoints are better closed by threads.
void async_detach_tracepoints(fd_list *fds)
{
	int gate[2];

	if (fds->count && fds->count <= LEFT_MAX && !pipe2(gate, O_CLOEXEC)) {
		hand_over(fds->items, fds->count, gate[0], TRACEPOINT_GRACE_US);
		close(gate[0]);
		close(gate[1]);
		vec_free(fds);
	}
	uprobe_detach(fds);
}
