// Which processes the handler reports, and what it must know of the kernel to tell.
#pragma once

#include <linux/types.h>

enum { PIDS_MAX = 1 << 22 };

enum scope {
	SCOPE_EVERYONE,
	SCOPE_PIDS,	 // the members, each with links of its own
	SCOPE_MANY_PIDS, // the members, under links for everyone
	SCOPE_TREE,	 // the members and whatever they fork
	SCOPE_CGROUP,
};

// Where the running kernel keeps things, from its BTF.
struct kernel_offsets {
	__u32 task_comm, task_tid, task_tgid, task_leader, task_pid, task_blocked, task_ptrace,
		task_signal, task_fs_base, task_tls;
	__u32 signal_live, signal_flags;
	__u32 pid_level, pid_numbers, upid_size, upid_namespace, namespace_inode;
	__u32 vma_start, vma_flags, vma_file, vma_page_offset;
};

struct scope_control {
	__u32 holds_at_mprotect;
	__u32 leaderless_pid; // of a process that has just lost its first thread
	__u64 cgroup_id;
};
