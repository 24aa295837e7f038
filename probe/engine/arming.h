// The state machine that keeps links in step with the target's processes and their files. It makes
// no system call: events come in through the functions below, and actions go out through
// arming_ops. One thread owns it.
//
// A file is armed in one of two ways. Per-process links have a pid filter, and leave all other
// processes alone, but a child needs its own before it runs. One global link has no filter and
// serves any number of processes, but puts breakpoints into whoever maps the file. So it is used
// only while no process outside the target maps the file, or where the kernel leaves no choice.
#pragma once

#include "common/uprobe.h"
#include "target/gap_reason.h"

#include <uthash.h>

enum file_state {
	FILE_UNARMED, // new, or being written
	FILE_PER_PROCESS,
	FILE_GLOBAL,
	// Each known process has its own link by now, and the global one still serves the others.
	FILE_SPLITTING,
	FILE_RETIRED, // may be freed once closing_count is 0
};

struct armed_file {
	// Set by the caller before arming_start_file:
	size_t site_count;
	// Each load must be inspected: we have semaphores to raise, or the code may be writable.
	bool needs_look_at_load;
	bool is_on_request; // only the processes that arming_map is given need it

	enum file_state state;
	fd_list links; // the global ones
	uint64_t global_since_ns;
	// Each change between the two ways starts a generation. While the links of two are open,
	// the handler lets only the newer one report a hit.
	unsigned generation;
	bool is_overlapping;
	bool is_exclusive;	    // no process outside the target is known to map it
	bool may_have_hidden_users; // some processes outside the target could not be inspected
	bool is_forced_global;	// it needs the global link, even if that touches other processes
	bool has_missed_a_fork; // a child ran before it was armed, so holds cannot be relied on
	// The processes that use it, and how many of those lack their first thread or have own
	// links.
	size_t user_count, leaderless_count, linked_count;
	size_t links_made;    // per-process ones, since the run began
	size_t closing_count; // of calls to ops->close that arming_closed has yet to answer
};

enum use_state {
	USE_UNARMED,
	USE_OWN_LINK,
	USE_GLOBAL_LINK,
	USE_REFUSED,
};

// A file in a process. It outlasts the mapping, so that the file's next load finds it armed.
struct use {
	struct armed_file *file;
	enum use_state state;
	fd_list links;
	bool is_mapped;
	bool is_seen_live;	  // since the process last called exec
	bool has_copied_code;	  // the process runs a copy, whose hits no link can report
	uint64_t armed_ns;	  // since when its sites can fire
	uint64_t checked_ns;	  // when its state was last known
	enum gap_reason obstacle; // what kept its sites from firing at the last look
	// A time in which hits may have been missed. `until_ns` is 0 while it lasts. One that has
	// ended waits a while, as the process may turn out to have been held all along.
	struct {
		enum gap_reason reason;
		uint64_t since_ns, until_ns;
	} gap;
};

struct process {
	pid_t pid;
	uint64_t since_ns; // events before this concern an earlier process with its pid
	uint64_t exec_ns;  // when an exec began whose task event is yet to come; or 0
	VEC(struct use) uses;
	size_t linked_count; // of its uses that have their own links
	pid_t parent;	     // if its fork was seen
	bool seems_gone;     // one sweep has not found it
	bool is_leaderless;  // the first thread has exited, and others go on
	UT_hash_handle hh;
};

struct arming_ops {
	// Arms the file in a process, or with pid 0 in all. Returns 0 or a negative errno.
	int (*attach)(void *context, struct armed_file *file, pid_t pid, fd_list *links);
	// Takes the links, and calls arming_closed when they are closed. That must not be at once.
	void (*close)(void *context, struct armed_file *file, fd_list *links);
	// The same for links that must be gone before the next ones are made.
	void (*close_now)(void *context, fd_list *links);
	void (*set_overlap)(void *context, bool is_overlapping);
	void (*set_linked)(void *context, pid_t pid, bool has_own_links);
	// `until_ns` is 0 when an obstacle is found, and another call follows once it has gone.
	void (*report_gap)(void *context, struct armed_file *file, pid_t pid,
			   enum gap_reason reason, uint64_t since_ns, uint64_t until_ns);
	uint64_t (*now_ns)(void *context);
};

struct arming_policy {
	bool is_for_everyone; // as with -b
	bool has_multi;	      // whether one link arms all of a file's sites, and is quick to close
	// An exclusive file gets the global link once more than users_max processes use it at a
	// time, or more than links_max have needed links of their own.
	size_t users_max, links_max;
	size_t users_granted; // this many processes get their own links, however slow that is
};

struct arming {
	const struct arming_ops *ops;
	void *context;
	struct arming_policy policy;

	struct process *processes;
	unsigned generation;
	size_t overlap_count;
};

static inline bool use_is_armed(const struct use *use)
{
	return use->state == USE_OWN_LINK || use->state == USE_GLOBAL_LINK;
}

struct process *arming_find(const struct arming *arming, pid_t pid);
struct use *arming_find_use(const struct process *process, const struct armed_file *file);

// What happens to processes. `time_ns` is when it happened, and a gap runs from then until the file
// is armed. With 0 there is no gap.
struct process *arming_add_process(struct arming *arming, pid_t pid, uint64_t since_ns);
void arming_map(struct arming *arming, struct process *process, struct armed_file *file,
		uint64_t time_ns, enum gap_reason reason);
void arming_fork(struct arming *arming, const struct process *parent, struct process *child,
		 uint64_t time_ns);
void arming_exec(struct arming *arming, struct process *process, uint64_t time_ns);
// Another thread than the first has called exec, and taken that one's place.
void arming_change_leader(struct arming *arming, struct process *process, uint64_t time_ns);
void arming_lose_leader(struct arming *arming, struct process *process, uint64_t time_ns);
void arming_remove_process(struct arming *arming, struct process *process);

// Takes what a look into the process has found: an obstacle, or GAP_NONE.
void arming_observe(struct arming *arming, struct process *process, struct use *use,
		    enum gap_reason obstacle);
// Cancels the gaps that began with a fork or a load and were over by `idle_until_ns`, before which
// the process has run none of the code. That is NEVER while it is held. NULL stands for all its
// files.
void arming_excuse(struct process *process, const struct armed_file *file, uint64_t idle_until_ns);
// Reports the gaps that ended before then; with NEVER, also those that last.
void arming_report_gaps(struct arming *arming, uint64_t before_ns);

// What happens to files.
void arming_start_file(struct arming *arming, struct armed_file *file);
// Whether it would be armed globally if it were known to be exclusive.
bool arming_prefers_global(const struct arming *arming, const struct armed_file *file);
void arming_set_exclusive(struct arming *arming, struct armed_file *file, bool is_exclusive);
// Call once every process that was forked under the global link is known.
void arming_finish_splitting(struct arming *arming, struct armed_file *file);
// Disarms it until the next arming_start_file.
void arming_suspend_file(struct arming *arming, struct armed_file *file);
void arming_retire_file(struct arming *arming, struct armed_file *file);
void arming_closed(struct arming *arming, struct armed_file *file);
