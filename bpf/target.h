// Who is running, by the tracer's own pids, and whether they are to be traced.
#pragma once

#include "bpf/base.h"
#include "bpf/keep_event.h"

enum { NAMESPACE_DEPTH_MAX = 33, CGROUP_DEPTH_MAX = 256 };

MAP(pid_sets, BPF_MAP_TYPE_ARRAY, 4, 8, BPF_F_MMAPABLE);

struct id_search {
	__u64 numbers;
	__u32 id;
};

static long try_namespace(__u32 level, struct id_search *search)
{
	__u64 upid = search->numbers + (__u64)level * settings.offsets.upid_size;
	__u64 namespace = kernel_word(upid + settings.offsets.upid_namespace);

	if ((__u32)kernel_word(namespace + settings.offsets.namespace_inode) !=
	    settings.pid_namespace)
		return LOOP_ON;
	search->id = kernel_word(upid);
	return LOOP_DONE;
}

// A task's thread id in our pid namespace; 0 outside it.
__noinline int visible_tid(__u64 task)
{
	__u64 pid = kernel_word(task + settings.offsets.task_pid);
	struct id_search search = { .numbers = pid + settings.offsets.pid_numbers };
	__u32 levels = kernel_word(pid + settings.offsets.pid_level) + 1;

	bpf_loop(at_most(levels, NAMESPACE_DEPTH_MAX), try_namespace, &search, 0);
	return search.id;
}

static __always_inline __u32 visible_pid(__u64 task)
{
	if (!settings.pid_namespace)
		return kernel_word(task + settings.offsets.task_tgid);
	return visible_tid(kernel_word(task + settings.offsets.task_leader));
}

static __always_inline __u64 current_pid_and_tid(void)
{
	void *task = current_task();

	if (settings.pid_namespace)
		return (__u64)visible_pid(bpf_get_current_task()) << 32 |
		       (__u32)visible_tid(bpf_get_current_task());
	return (__u64)TASK_MEMBER(__u32, task, settings.offsets.task_tgid) << 32 |
	       TASK_MEMBER(__u32, task, settings.offsets.task_tid);
}

static __always_inline __u64 *pid_set_word(enum pid_set set, __u32 pid)
{
	return array_item(&pid_sets, (set * PIDS_MAX + pid) / 64);
}

static __always_inline bool is_in_set(enum pid_set set, __u32 pid)
{
	__u64 *word = pid_set_word(set, pid);

	return word && (*word >> (pid % 64) & 1);
}

static long try_cgroup(__u32 level, __u64 *found)
{
	*found = bpf_get_current_ancestor_cgroup_id(level);
	return *found && *found != control.scope.cgroup_id ? LOOP_ON : LOOP_DONE;
}

__noinline int is_in_cgroup(void)
{
	__u64 cgroup = 0;

	bpf_loop(CGROUP_DEPTH_MAX, try_cgroup, &cgroup, 0);
	return cgroup && cgroup == control.scope.cgroup_id;
}

static __always_inline bool is_target(__u32 pid)
{
	// Our own writes would feed a tracepoint for ever.
	if (pid == settings.own_pid)
		return false;
	if (settings.scope == SCOPE_EVERYONE)
		return true;
	return settings.scope == SCOPE_CGROUP ? is_in_cgroup() : is_in_set(PID_SET_MEMBERS, pid);
}
