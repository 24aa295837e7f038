// Keeps up with the target's processes and the files that they map, and feeds the state machine.
// All of it belongs to one thread: first the one that opens the run, then the supervisor.
//
// A member is a process that belongs to the target, and an outsider is any other. There are three
// ways to learn of them: perf's side-band records tell what has happened and when; the hooks' task
// events tell when to act, and may come with a held thread; a look reads /proc and the memory of a
// process, to see how things are now.
#pragma once

#include "engine/links.h"
#include "engine/patches.h"
#include "engine/return_requests.h"
#include "engine/rewrites.h"
#include "stack/unwinder.h"
#include "target/holds.h"
#include "target/path_watch.h"
#include "target/resolve.h"
#include "target/sideband.h"

// A process that has just loaded an armed file. That is when programs move their code.
struct young_process {
	pid_t pid;
	uint64_t loaded_ns, due_ns;
};

// How often the kernel had skipped our programs when we last looked.
struct skips {
	uint64_t hooks, hits, until_ns;
};

struct watch {
	// Set by the caller before watch_open:
	struct unwinder *unwinder; // or NULL
	pid_t launched;		   // or 0

	const struct target *target;
	bool has_files; // some probe is in a file, unlike a tracepoint
	struct engine *engine;
	struct catalog *catalog;
	struct arming arming;
	struct links links;
	struct rewrites rewrites;
	struct return_requests return_requests;
	struct gaps gaps;
	struct skips skips;
	struct patches *patches; // under --in-process
	struct holds *holds;
	struct sideband *sideband;
	hold_list taken;   // the task events of this update
	hold_list delayed; // earlier ones, whose threads must wait for a link to close or be made
	bool has_launched_execed, has_seen_children, is_finishing;
	bool has_harmed; // a process has got SIGTRAP from a copy of our breakpoint
	pid_t last_exited;
	uint64_t overflow_since_ns, overflow_until_ns; // the last time in which records were lost
	uint64_t read_ns;			       // when the side band was last read
	uint32_t lost_events;			       // the count of lost task events at that time

	// What -b or --cgroup names (members.c).
	struct path_watch path_watch;
	char *named_path;
	struct stat named_status;
	struct binary *named;
	int cgroup_fd;
	uint64_t enumerated_ns;
	bool has_scanned_everyone;

	// When to look into processes (checks.c), and who else maps their files (users.c).
	VEC(struct young_process) young;
	uint64_t sweep_ns, children_sweep_ns, last_children_sweep_ns;
	uint64_t survey_ns, survey_period_ns, eviction_ns;
	size_t kept_weight; // of the files that the last eviction has kept
};

enum { WATCH_FDS = 7 };

void watch_init(struct watch *watch, const struct target *target, bool has_files,
		struct engine *engine, struct catalog *catalog);
// Finds the target's processes and files, and arms nothing yet.
int watch_open(struct watch *watch);
// Takes in what has happened and arms what is new, without blocking on any process.
void watch_update(struct watch *watch, bool had_sigcont);
// Lets go of the threads that were held for the last update.
void watch_release(struct watch *watch);
// Sets the descriptors to poll, and returns the time at which to update regardless.
uint64_t watch_wait_for(const struct watch *watch, int fds[WATCH_FDS]);
// After the stop: has a last look for gaps, and completes their list.
void watch_account(struct watch *watch, bool has_hits);
// Takes out all breakpoints, and lowers all semaphores.
void watch_disarm(struct watch *watch);
// Until when a process may still run into breakpoints that it has copied; or 0.
uint64_t watch_linger_until(const struct watch *watch);
// Appends to `slow` what takes long to close and need not be waited for.
void watch_close(struct watch *watch, fd_list *slow);
void watch_free(struct watch *watch);

static inline bool watch_is_for_everyone(const struct watch *watch)
{
	return !target_has_processes(watch->target);
}

static inline bool watch_follows_forks(const struct watch *watch)
{
	return watch->target->follows || watch->target->command || watch->target->cgroup;
}
