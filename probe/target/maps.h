// What a process has mapped, and the files behind that.
#pragma once

#include "common/memory.h"

#include <stdint.h>
#include <sys/types.h>

struct mapping {
	uint64_t start, end, offset, inode; // the inode is 0 if there is no file
	uint32_t generation;		    // of the inode, if known
	dev_t device;
	bool is_executable, is_writable, is_shared;
	const char *path; // as the process sees it
};

// How a file shows in /proc/PID/maps and in stat. overlayfs and btrfs give the two different
// numbers, and each overlay has a device of its own.
struct file_numbers {
	dev_t device; // in maps
	uint64_t mapped_inode, stat_inode;
	bool is_on_overlay;
	uint32_t generation; // or 0
};

struct maps {
	pid_t thread; // a live one, through which /proc still shows the process
	char *text;
	VEC(struct mapping) mappings;
};

// Returns -1 with errno set. A process that has exited has no mappings.
int maps_read(struct maps *maps, pid_t pid);
void maps_free(struct maps *maps);
// Whether the mapping is a file's code, or the data of one whose code has been moved elsewhere.
bool maps_has_code_of(const struct maps *maps, const struct mapping *mapping);

struct file_numbers file_numbers_of(int fd);
// By the inode's number alone, which a file of another device may share.
bool mapping_may_be_of(const struct mapping *mapping, const struct file_numbers *file);
bool maps_may_have(const struct maps *maps, const struct file_numbers *file);
bool process_may_map(pid_t pid, const struct file_numbers *file);
// The very file that is mapped, even if it is deleted or in another mount namespace.
// -EINVAL means that it is not a regular file.
int mapping_open(pid_t thread, const struct mapping *mapping);
// The thread's root directory, or -1.
int process_open_root(pid_t thread);
// A thread that is neither dead nor doomed, the first one if possible; or 0.
pid_t process_live_thread(pid_t pid);
// Returns -1, after saying why, unless the pid is that of a live process.
int process_check(pid_t pid);
bool process_has_exited(int pidfd);
// Returns whether it has exited by then.
bool process_await_exit(int pidfd, int limit_ms);
// The letter that ps shows; 'X' if it is gone.
char thread_state(pid_t thread);
// Says why /proc/PID could not be read, from errno. Returns -1.
int process_refuse(pid_t pid);
