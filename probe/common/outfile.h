// What an output path names, found out without changing anything there.
#pragma once

#include <stdbool.h>

struct outfile {
	// A stream (a pipe, a device or a process's descriptor) is opened at once. Otherwise -1.
	int fd;
	// For a regular or absent file, its name with symbolic links followed. The caller frees it.
	char *file;
};

// Returns a negative errno, and prints nothing, if the path cannot be written. With `replaces`, it
// must also be possible to rename another file over it.
int outfile_check(struct outfile *outfile, const char *path, bool replaces);
// Creates a temporary file beside `file`, and returns its descriptor or a negative errno. Either
// way, the caller frees the name in `draft`.
int outfile_open_draft(const char *file, char **draft);
// Whether `path` leads to the file that is open as `fd`.
bool outfile_is_open_as(const char *path, int fd);
