// What a process has mapped, and the files behind that.
#pragma once

#include "target/process.h"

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

// A process that has exited has no mappings, which is no error. maps_free is due either way.
int maps_read(struct maps *maps, pid_t pid);
void maps_free(struct maps *maps);
// Whether the mapping is a file's code, or the data of one whose code has been moved elsewhere.
bool maps_has_code_of(const struct maps *maps, const struct mapping *mapping);

struct file_numbers file_numbers_of(int fd);
// By the inode's number alone, which a file of another device may share.
bool mapping_may_be_of(const struct mapping *mapping, const struct file_numbers *file);
// Whether the numbers prove it, so that the mapping's file need not be opened.
bool mapping_is_surely_of(const struct mapping *mapping, const struct file_numbers *file);
bool maps_may_have(const struct maps *maps, const struct file_numbers *file);
bool process_may_map(pid_t pid, const struct file_numbers *file);
// Opens the very file that is mapped, even if it is deleted or in another mount namespace. Returns
// -EINVAL if that is no regular file.
int mapping_open(pid_t thread, const struct mapping *mapping);
