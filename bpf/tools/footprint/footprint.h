// What kfootprint shares with its BPF programs. Ids are those of the initial pid namespace.
#pragma once

#include <linux/types.h>

enum {
	FOOTPRINT_SERVICES_MAX = 64,
	FOOTPRINT_THREAD_IDS = 1 << 22,	  // the kernel's PID_MAX_LIMIT
	FOOTPRINT_SYSCALL_NUMBERS = 1024, // the last stands for all higher numbers too
	FOOTPRINT_LOG_SIZE = 1 << 15,
	FOOTPRINT_NAME_SIZE = 16,
};

// A tag says what a thread belongs to: a service, the load, or kfootprint itself. Services have the
// tags from 1 up.
enum {
	TAG_NONE,
	TAG_LOAD = FOOTPRINT_SERVICES_MAX + 1,
	TAG_SELF,
	TAG_LIMIT = 128,
	TAG_JOINING = TAG_LIMIT, // added to a cgroup tag while ftrace is being told of the thread
};

enum { ABI_NATIVE, ABI_COMPAT, ABI_COUNT };

// The innermost process tree and the innermost cgroup, among the services, that hold a thread.
struct footprint_tags {
	__u8 tree, cgroup;
};

struct footprint_settings {
	__u64 cgroup_ids[FOOTPRINT_SERVICES_MAX]; // by service; 0 for a process tree
	__u32 cgroup_count;			  // all ids from this index on are 0
	__u32 traces_functions;
};

struct footprint_process {
	__u32 pid, parent;
	char name[FOOTPRINT_NAME_SIZE];
	struct footprint_tags tags;
};

struct footprint_thread {
	struct footprint_process process;
	__u32 tid;
	__u32 local_pid; // as kfootprint's own pid namespace numbers the process
};

struct footprint_log_entry {
	__u64 number; // counts from 1; it is written last, which marks the entry as whole
	struct footprint_process process;
	__u32 is_fork; // or else an exec or a move
};

struct footprint_state {
	__u32 measuring;
	__u32 threads_moved; // asks user space to look at all threads again
	__u64 log_count;
	// For each tag, a bit for its own service and for each that encloses it.
	__u64 services[TAG_LIMIT];
	// System calls by threads that the function tracer had not been told of.
	__u64 untraced[TAG_LIMIT];
	__u8 syscalls[TAG_LIMIT][ABI_COUNT][FOOTPRINT_SYSCALL_NUMBERS];
	struct footprint_log_entry log[FOOTPRINT_LOG_SIZE];
};

// A new thread inherits its parent's tags. The cgroup tag is that of the cgroup in which user space
// last saw the thread.
struct footprint_threads {
	struct footprint_tags tags[FOOTPRINT_THREAD_IDS];
};
