#include "engine/farewell.h"

#include "common/procfs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

enum { CHILDREN_MAX = 8, POLL_US = 100 };

// The child closes `fd` once the gate is closed, by when it is the last to hold it.
static pid_t hand_over(int fd, int gate)
{
	pid_t child = fork();
	char byte;

	if (child)
		return child;
	dup2(fd, STDOUT_FILENO);
	dup2(gate, STDIN_FILENO);
	close_range(STDERR_FILENO, ~0U, 0);
	TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1));
	close(STDOUT_FILENO);
	_exit(EXIT_SUCCESS);
}

// On a kernel that waits in another way, this waits for the child's end.
static bool has_only_to_wait(pid_t child)
{
	char path[32], *function;
	bool is_waiting;

	snprintf(path, sizeof path, "/proc/%d/wchan", child);
	function = read_file_at(AT_FDCWD, path, NULL);
	is_waiting = function && strstr(function, "synchronize_srcu");
	free(function);
	return is_waiting || waitpid(child, NULL, WNOHANG);
}

void farewell_close(fd_list *links, fd_list *others)
{
	size_t link_count = links->count;
	pid_t children[CHILDREN_MAX] = { 0 };
	int gate[2];

	fd_list_move(links, others);
	if (!links->count || links->count > CHILDREN_MAX || !uprobe_has_multi() ||
	    pipe2(gate, O_CLOEXEC)) {
		uprobe_detach(links);
		return;
	}
	for (size_t i = 0; i < links->count; i++) {
		children[i] = hand_over(links->items[i], gate[0]);
		close(links->items[i]);
	}
	close(gate[0]);
	close(gate[1]);
	for (size_t i = 0; i < link_count; i++)
		while (children[i] > 0 && !has_only_to_wait(children[i]))
			usleep(POLL_US);
	vec_free(links);
}
