// The files that a target has now, for commands that only look. Needs no root.
#pragma once

#include "target/target.h"

// `thread` is one that has the file mapped, or 0 for a file that the user named.
typedef int survey_handler(void *context, int fd, const char *path, pid_t thread);

// The name that ps shows, to free; NULL if the process is gone.
char *survey_comm(pid_t pid);
// Appends the processes of -p or --cgroup.
int survey_processes(const struct target *target, pid_list *pids);
// Calls the handler for a path, a command or a library's short name.
int survey_named(const char *name, survey_handler *handler, void *context);
// Calls the handler once for each file, until it fails.
int survey_files(const struct target *target, survey_handler *handler, void *context);
