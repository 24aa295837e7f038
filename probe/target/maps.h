// What a process has mapped, and the files behind that.
#pragma once

#include "common/memory.h"

#include <stdint.h>
#include <sys/types.h>

struct mapping {
	uint64_t start, end, offset, inode; // the inode is 0 if there is no file
	bool is_executable, is_writable;
	const char *path; // as the process sees it
};

struct maps {
	pid_t thread; // a live one, through which /proc still shows the process
	char *text;
	VEC(struct mapping) mappings;
};

// Returns -1 with errno set. A process that has exited has no mappings.
int maps_read(struct maps *maps, pid_t pid);
void maps_free(struct maps *maps);

// The very file that is mapped, even if it is deleted or in another mount namespace; or -1.
int mapping_open(pid_t thread, const struct mapping *mapping);
// The thread's root directory, or -1.
int process_open_root(pid_t thread);
// A thread that is neither dead nor doomed, the first one if possible; or 0.
pid_t process_live_thread(pid_t pid);
// A pidfd, or -1 after saying why not.
int process_open(pid_t pid);
bool process_has_exited(int pidfd);
// Says why /proc/PID could not be read, from errno. Returns -1.
int process_refuse(pid_t pid);
