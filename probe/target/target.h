// The processes and files that a command is about.
#pragma once

#include "common/procfs.h"

typedef VEC(const char *) name_list;

struct target {
	pid_list pids;
	name_list names;      // of processes, from -p
	size_t matched_pids;  // so many of the last pids were found by those names
	name_list files;      // only list takes several; `file` is the first
	name_list recordings; // of -r, which stands for all the rest
	const char *file, *cgroup, *user;
	char **command;
	bool follows, waits, is_all, is_in_process;
};

static inline bool target_has_processes(const struct target *target)
{
	return target->pids.count || target->cgroup || target->command;
}

// `pid` points into the target's pids. It is no error if a process that was found by name has
// exited.
static inline bool target_matched_by_name(const struct target *target, const pid_t *pid)
{
	return pid >= target->pids.items + target->pids.count - target->matched_pids;
}
