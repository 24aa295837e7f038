// Which processes the handler reports, and what it must know of the kernel to tell.
#pragma once

#include <linux/types.h>

enum { PID_BITS = 22, PIDS_MAX = 1 << PID_BITS };

enum scope {
	SCOPE_EVERYONE,
	SCOPE_PIDS, // the members
	SCOPE_TREE, // the members and whatever they fork
	SCOPE_CGROUP,
};

// Sets of processes, with a bit for each pid. They follow each other in one array.
enum pid_set {
	PID_SET_MEMBERS,
	PID_SET_LINKED, // has links of its own, which will not serve a child
	PID_SET_COUNT,
};

// The upper half of an attach cookie names the link: the one process that it is for, or 0, and its
// generation. While a file changes from one kind of link to the other, the newer link reports.
enum { GENERATIONS = 1 << (32 - PID_BITS) };
#define LINK_TAG(pid, generation) ((__u32)(generation) << PID_BITS | (pid))
// No process has this pid, so a link with this tag reports nothing.
#define SILENT_LINK_TAG LINK_TAG(PIDS_MAX - 1, 0)

// Where the running kernel keeps things, from its BTF.
struct kernel_offsets {
	__u32 task_comm, task_tid, task_tgid, task_leader, task_pid, task_ptrace, task_signal,
		task_files, task_flags, task_fs_base, task_tls, task_start_time, task_abi,
		task_cred, task_state, task_runtime;
	__u32 cred_uid;
	__u32 signal_live, signal_flags, signal_exec_task;
	__u32 pid_level, pid_numbers, upid_size, upid_namespace, namespace_inode;
	__u32 task_mm, mm_tree_root, vma_start, vma_end, vma_flags, vma_file, vma_page_offset;
	__u32 files_next_fd, files_table, table_files, file_inode, file_position, inode_number,
		inode_mode;
	__u32 inode_super_block, super_block_magic, inode_links, inode_writers, vma_anonymous;
	__u32 cgroup_parent, cgroup_node, node_id;
	__u32 irq_action_name;
	__u32 mm_users, mm_program, mm_break, pid_tasks, task_pid_links;
	__u32 proc_inode_pid; // from its inode, and so negative
	// These are 0 if the kernel was built without the feature.
	__u32 task_rseq, task_rseq_signature, task_io_uring, task_run_delay, mm_id,
		mm_tlb_generation;
	__u32 task_seccomp_mode, task_seccomp_filter, filter_allowed_calls;
};

// A bit for each of the older system calls, by its number.
struct call_set {
	__u64 words[6];
};

#define EVERY_CALL ((struct call_set){ { ~0ULL, ~0ULL, ~0ULL, ~0ULL, ~0ULL, ~0ULL } })

enum filter_finding { FILTER_NONE, FILTER_THREAD_GONE, FILTER_FOUND, FILTER_UNKNOWN };

enum { HALF_STOPPED_SLOTS = 64 };

struct scope_control {
	__u64 cgroup_id;
	__u32 overlap;		     // not 0 while any file has links of two generations
	__u32 sends_events;	     // there are threads that take task events
	__u32 lost_events;	     // counts those that did not fit
	__u32 pending_count;	     // of threads that are to be held, and are not stopped yet
	__u32 held_count;	     // of threads that the catchers have stopped
	__u32 starting_pid;	     // whose exec starts the collection
	__u32 may_patch;	     // so a process must wait for us before it restricts itself
	__u32 permit_tag, permit_ns; // see permit.h
	// By its remainder, the kernel's id of each thread that was preempted on its way into a
	// ptrace stop. A ptrace call on it would sleep until the next tick.
	__u32 half_stopped[HALF_STOPPED_SLOTS];
	// What the last runs of find_inode and of find_call_filter have found.
	__u64 found_inode;
	struct call_set found_calls;
};
