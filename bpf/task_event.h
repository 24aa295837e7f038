// What the kernel's hooks tell usdtprobe about processes, as it happens.
#pragma once

#include "bpf/breakpoint.h"

enum task_event_kind {
	TASK_FORKED,	  // `tid` is the child, and `other` the parent's pid
	TASK_FORKING,	  // faster than its children can be armed
	TASK_EXECED,	  // `other` is set if another thread than the first called exec
	TASK_MAPPING,	  // it is mapping the file with the descriptor `other`, at `address`
	TASK_JOINED,	  // it has moved the process `other` into or out of the cgroup
	TASK_TRAPPED,	  // on a breakpoint at `address`, for which the kernel has no uprobe
	TASK_STRAYED,	  // to an address without code, perhaps by a copy of a patched site
	TASK_RESTRICTING, // its own system calls, as with seccomp
	TASK_EVICTING,	  // the pages of --in-process, by the enum restricting_call `other`
	TASK_LEADERLESS,  // the first thread has exited, and others go on
	TASK_EXITED,	  // `other` is the inode number of a file whose breakpoints had gone, or 0
};

struct task_event {
	__u64 time_ns;
	__u64 ip; // where the thread will go on in user space
	__u64 address;
	__u32 pid, tid, other;
	struct code_excerpt code; // at a breakpoint
	__u32 kernel_tid;	  // its key among the pending holds, if it is there; else 0
	__u8 kind, wants_hold, reminders;
	__u8 maps_code; // the mapping is executable, or the first of a library that ld.so loads
	char comm[16];
};

enum { CODE_SAMPLES_MAX = 16 };

// A marker on each of some pages of a process, as it would read without its breakpoint. Its exit is
// the last chance to see that a page was discarded.
struct code_samples {
	struct code_sample {
		__u64 address, unarmed_code, inode_number;
	} items[CODE_SAMPLES_MAX];
};

// The thread that takes a CPU's events runs there ahead of all else, so it can hold a thread before
// that returns to user space. Where it may not, the hook waits for one on another CPU.
struct doorbell {
	__u32 hook_waits;
	__u32 answered_tid;
	__u32 awaits_unpatching;
	__u32 unpatched_pid; // answers a struct restriction
};

// Why a process must have uprobes in place of patches. With an offset, another tracer is arming
// that in some file, and the pid is 0 if it is for all processes. Without one, the process waits on
// this CPU to make the call.
struct restriction {
	__u64 offset;
	__u32 pid, cpu;
	enum restricting_call { RESTRICTS_CALLS, REPLACES_PAGES, LOCKS_ALL } call;
};

// Who is held on mapping an armed file, beside the targets.
enum file_flag {
	FILE_HOLDS_READERS = 1, // whoever maps it as data
	FILE_HOLDS_LOADERS = 2, // whoever maps it as code
};
