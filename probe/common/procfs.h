// Which processes there are, as /proc and cgroup v2 tell it.
#pragma once

#include "common/memory.h"

#include <sys/types.h>

typedef VEC(pid_t) pid_list;

// The whole file with a NUL after it, to free; NULL with errno set. `size` may be NULL.
char *read_file_at(int directory, const char *path, size_t *size);
// The same for /proc/PID/NAME.
char *read_process_file(pid_t pid, const char *name, size_t *size);

struct thread_stat {
	char state; // the letter that ps shows
	pid_t parent;
	bool is_ending; // it is exiting, or has been killed and is about to
};

// If it fails, `stat` describes a thread that is gone.
int thread_stat_read(pid_t thread, struct thread_stat *stat);
// 0 if the process is gone.
pid_t process_parent(pid_t pid);
bool cpu_is_online(int cpu);

// These append to the list. A process that is gone adds nothing.
void procfs_processes(pid_list *list);
void procfs_threads(pid_t pid, pid_list *list);
// The present descendants of the processes in the list, parents before their children.
void procfs_add_descendants(pid_list *list);
bool procfs_have_children(const pid_list *pids);
// The processes of a cgroup v2 directory and of all below it.
void cgroup_processes(int directory, pid_list *list);
// Opens a cgroup v2 directory.
int cgroup_open(const char *path);
