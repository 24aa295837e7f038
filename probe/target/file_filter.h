// Picks the mapped files that -b names, or that lie in a folder that it names.
#pragma once

#include "target/resolve.h"
#include "target/target.h"

struct file_filter {
	VEC(struct file_choice) choices;
	VEC(char *) folders;
};

struct file_filter file_filter_for(const struct target *target);
bool file_filter_accepts(const struct file_filter *filter, int fd, const char *path);
void file_filter_free(struct file_filter *filter);
