// Follows each service through BPF: which threads it has, their system calls, and their forks and
// execs. BPF keeps tags for every thread id, which say what services the thread is in.
#pragma once

#include "tools/footprint/lineage.h"
#include "tools/footprint/request.h"
#include "tools/footprint/result.h"

struct monitor {
	const struct request *request;
	thread_list threads; // as of the last monitor_scan
	struct footprint_state *state;
	struct footprint_tags *tags; // by tid
	struct footprint_settings settings;
	struct bpf_object *object;
	VEC(int) links;
	int iterator_fd;   // the link of the BPF task iterator
	uint64_t log_read; // how many entries of the process log have been read
	uint64_t skips;	   // of our programs by the kernel: before the run, and after it within it
};

// Finds the running services, and follows them from now on. Close it after a failure too.
int monitor_open(struct monitor *monitor, const struct request *request);
void monitor_close(struct monitor *monitor);

// Lists the live threads of our pid namespace in `threads`.
int monitor_scan(struct monitor *monitor);
// Tags a process, and thereby its future descendants. Returns false if the last scan did not see
// it.
bool monitor_adopt(struct monitor *monitor, pid_t local_pid, uint8_t tag);
// Tells BPF which cgroup each thread of the last scan is in, and returns whether any has changed.
// `joining` says that ftrace has yet to learn of the threads that are new to a service, so their
// system calls must still count as untraced.
bool monitor_store_cgroups(struct monitor *monitor, bool joining);
// Whether a scan is due, because threads have changed cgroup or id since the last call.
bool monitor_take_moves(struct monitor *monitor);

void monitor_start(struct monitor *monitor);
// Adds the processes of the last scan to the trees.
void monitor_note_threads(const struct monitor *monitor, struct run *run);
// Adds the processes that were forked or renamed since the last call.
void monitor_read_log(struct monitor *monitor, struct run *run);
size_t monitor_count_syscalls(const struct monitor *monitor, size_t service);
void monitor_stop(struct monitor *monitor);
// Adds the system calls, and what was lost.
void monitor_collect(struct monitor *monitor, struct run *run);

static inline uint8_t monitor_tag(size_t service)
{
	return service + 1;
}

static inline bool monitor_is_member(const struct monitor *monitor, struct footprint_tags tags,
				     size_t service)
{
	const __u64 *services = monitor->state->services;

	return tags.tree != TAG_SELF &&
	       (services[tags.tree] | services[tags.cgroup % TAG_LIMIT]) >> service & 1;
}
