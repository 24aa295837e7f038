// What an output path names, found out without changing anything there.
#pragma once

#include <stdbool.h>

struct outfile {
	int fd;	    // open for a stream: a pipe, a device or a process's descriptor. Else -1
	char *file; // for a regular or absent file, its name past any symbolic links; to free
};

// With `replaces`, it must be possible to rename another file over it.
// Returns -1 with errno set if the path cannot be written.
int outfile_check(struct outfile *outfile, const char *path, bool replaces);
// Makes a new file beside `file`, and gives its name, to free. Returns -1 with errno set.
int outfile_open_draft(const char *file, char **draft);
// Whether `path` leads to the file that is open as `fd`.
bool outfile_is_open_as(const char *path, int fd);
