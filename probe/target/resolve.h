// From what -b or a command line names to a file.
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

// These leave symbolic links in the path, so that it can be followed again later.
// The path of a command, as exec would find it, to free; or NULL.
char *resolve_command(const char *name);
// The path for a path, a command or a library's short name, to free; or NULL.
char *resolve_file(const char *name);
// Opens what resolve_file finds, and sets `path` to the file's own.
int resolve_open(const char *name, char **path);

// Picks from the files that processes have mapped, which may be in another mount namespace.
struct file_choice {
	const char *name; // NULL picks every file
	bool is_here;	  // the name is a path or a command on this side
	struct stat status;
};

struct file_choice file_choice_for(const char *name);
bool file_choice_accepts(const struct file_choice *choice, int fd, const char *path);
