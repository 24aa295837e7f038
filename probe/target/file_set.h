// Remembers files, so that each is read once.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// A zeroed one is empty.
struct file_set {
	struct seen_file *files;
};

// Returns a pointer to what the caller keeps about the file, which is NULL at first.
void **file_set_value(struct file_set *set, uint64_t device, uint64_t inode, const char *path);
// The same for an open file, whatever its path.
void **file_set_value_of(struct file_set *set, int fd);
// Whether this is the first time that the file is added.
bool file_set_add(struct file_set *set, int fd);
void file_set_free(struct file_set *set);
