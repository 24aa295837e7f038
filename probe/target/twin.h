// Whether two files are one to the kernel's uprobes, which see through overlayfs.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/stat.h>

struct file_id {
	uint64_t device, inode;
};

// By size and time of modification.
bool file_is_unchanged(const struct stat *before, const struct stat *after);
bool files_are_twins(int fd, int other_fd);
