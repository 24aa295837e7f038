// Keeps up with the traced processes and the files that they map, without ever stopping them.
#pragma once

#include "query/query.h"
#include "stack/unwinder.h"
#include "target/resolve.h"
#include "target/sideband.h"

#include <linux/types.h>
#include <uthash.h>

struct binary;

struct process {
	pid_t pid;
	int pidfd;
	VEC(struct binary *) binaries; // with wanted probes, that it has had mapped
	bool leader_is_gone;	       // the first thread exited, and others go on

	// What happened since watch_settle.
	bool is_changed, has_exited, has_forked, has_execed;
	struct binary *remapped; // one that it had mapped before
	bool has_new_leader;	 // another thread than the first called exec

	struct armed_process *armed; // the engine's
	UT_hash_handle hh;
};

// Takes a mapped file, which stays the caller's, and returns it if it has wanted probes.
typedef struct binary *file_handler(void *context, int fd, const struct notice *notice);

struct watch {
	// Set by the caller:
	const struct target *target;
	file_handler *identify;
	void *context;
	uint64_t *members; // the handler's bit for each pid; NULL for a cgroup or for everyone
	__u64 *cgroup_id;  // the handler's
	struct unwinder *unwinder; // or NULL

	struct process *processes;
	VEC(struct process *) changed;
	bool has_seen_children;

	struct file_choice choice;
	struct sideband *sideband;
	int exits_fd, cgroup_fd;
	uint64_t last_notice_ns, last_news_ns, muted_until_ns, next_census_ns;
};

// `launched` is a process that is about to exec, or 0.
int watch_start(struct watch *watch, pid_t launched);
// Takes in what has happened, without blocking.
void watch_update(struct watch *watch);
// Empties watch->changed, and frees the processes that have exited.
void watch_settle(struct watch *watch);
// Sets two descriptors to poll, and returns the time at which to update regardless.
uint64_t watch_wait_for(const struct watch *watch, int fds[2]);
void watch_free(struct watch *watch);
