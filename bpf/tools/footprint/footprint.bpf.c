// Follows which threads belong to which service, and notes their system calls.
//
// The tracepoint programs run inside the services, where any kernel function that they called
// would join the footprint. So they use only what the verifier inlines or ftrace cannot see:
// array maps, direct loads and bpf_get_current_task_btf. A program whose name ends in _record takes
// the place of its namesake where the kernel could skip that (probe/common/hook.h).
#include "bpf/tools/footprint/footprint.h"

#include "bpf/keep_event.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>
#include <bpf/bpf_tracing.h>

enum { CGROUP_DEPTH_MAX = 32, PF_EXITING = 0x4, X86_TS_COMPAT = 0x2, ARM64_TIF_32BIT = 1 << 22 };

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)
struct kernfs_node {
	__u64 id;
};
struct cgroup_subsys_state {
	struct cgroup *cgroup;
	struct cgroup_subsys_state *parent;
};
struct cgroup {
	struct cgroup_subsys_state self;
	struct kernfs_node *kn;
};
struct css_set {
	struct cgroup *dfl_cgrp;
};
struct upid {
	int nr;
};
struct pid {
	unsigned int level;
	struct upid numbers[1];
};
struct thread_info {
	unsigned long flags;
	__u32 status;
};
struct task_struct {
	struct thread_info thread_info;
	unsigned int flags;
	int pid, tgid;
	struct task_struct *real_parent, *group_leader;
	struct pid *thread_pid;
	struct css_set *cgroups;
	char comm[FOOTPRINT_NAME_SIZE];
};
struct bpf_iter_meta {
	struct seq_file *seq;
};
struct bpf_iter__task {
	struct bpf_iter_meta *meta;
	struct task_struct *task;
};
#pragma clang attribute pop

const volatile struct footprint_settings settings SEC(".rodata.settings");

#define SHARED(name, value_type)                        \
	struct {                                        \
		__uint(type, BPF_MAP_TYPE_ARRAY);       \
		__uint(map_flags, BPF_F_MMAPABLE);      \
		__uint(max_entries, 1);                 \
		__uint(key_size, sizeof(__u32));        \
		__uint(value_size, sizeof(value_type)); \
	} name SEC(".maps")

SHARED(shared_state, struct footprint_state);
SHARED(shared_threads, struct footprint_threads);

static __always_inline void *only_value(void *map)
{
	__u32 first = 0;

	return bpf_map_lookup_elem(map, &first);
}

static __always_inline struct footprint_tags *tags_of(const struct task_struct *task)
{
	struct footprint_threads *threads = only_value(&shared_threads);

	return threads ? &threads->tags[task->pid & (FOOTPRINT_THREAD_IDS - 1)] : NULL;
}

// The verifier checks a global function once, rather than at each turn of the caller's loop.
__noinline int tag_of_cgroup(__u64 id)
{
	for (__u32 i = 0; i < settings.cgroup_count && i < FOOTPRINT_SERVICES_MAX; i++)
		if (id && settings.cgroup_ids[i] == id)
			return i + 1;
	return TAG_NONE;
}

static __always_inline __u8 cgroup_tag(const struct task_struct *task)
{
	const struct cgroup *cgroup;

	if (!settings.cgroup_count)
		return TAG_NONE;
	cgroup = task->cgroups->dfl_cgrp;
	for (int depth = 0; depth < CGROUP_DEPTH_MAX; depth++) {
		const struct cgroup_subsys_state *parent = cgroup->self.parent;
		__u8 tag = tag_of_cgroup(cgroup->kn->id);

		if (tag || !parent)
			return tag;
		cgroup = parent->cgroup;
	}
	return TAG_NONE;
}

static __always_inline int abi_of(const struct task_struct *task)
{
#ifdef __TARGET_x86_64
	return task->thread_info.status & X86_TS_COMPAT ? ABI_COMPAT : ABI_NATIVE;
#else
	return task->thread_info.flags & ARM64_TIF_32BIT ? ABI_COMPAT : ABI_NATIVE;
#endif
}

static __always_inline void describe(struct footprint_process *process,
				     const struct task_struct *task, struct footprint_tags tags)
{
	const char *name = task->group_leader->comm;

	process->pid = task->tgid;
	process->parent = task->real_parent->tgid;
	process->tags = tags;
	for (int i = 0; i < FOOTPRINT_NAME_SIZE; i++)
		process->name[i] = name[i];
}

static __always_inline void log_process(struct footprint_state *state,
					const struct task_struct *task, struct footprint_tags tags,
					__u32 is_fork)
{
	struct footprint_log_entry *entry;
	__u64 earlier;

	if (!state->measuring || tags.tree == TAG_SELF ||
	    !(state->services[tags.tree % TAG_LIMIT] | state->services[tags.cgroup % TAG_LIMIT]))
		return;
	earlier = __sync_fetch_and_add(&state->log_count, 1);
	entry = &state->log[earlier % FOOTPRINT_LOG_SIZE];
	describe(&entry->process, task, tags);
	entry->is_fork = is_fork;
	__sync_lock_test_and_set(&entry->number, earlier + 1);
}

static __always_inline void note_syscall(struct footprint_state *state, __u8 tag, int abi,
					 __u64 number)
{
	__u8 *seen = &state->syscalls[tag % TAG_LIMIT][abi][number % FOOTPRINT_SYSCALL_NUMBERS];

	if (tag && !*seen) // a needless write would take the cache line from other CPUs
		*seen = 1;
}

static __always_inline void take_syscall(__u64 number)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct footprint_state *state = only_value(&shared_state);
	const struct footprint_tags *known = tags_of(task);
	__u8 cgroup;

	if (!state || !known || !state->measuring || known->tree == TAG_SELF)
		return;
	cgroup = cgroup_tag(task) % TAG_LIMIT;
	if (settings.traces_functions && cgroup != known->cgroup) {
		__u8 traced_as = known->cgroup & TAG_JOINING ? TAG_NONE : known->cgroup;

		state->threads_moved = 1;
		if (state->services[cgroup] & ~state->services[traced_as % TAG_LIMIT])
			__sync_fetch_and_add(&state->untraced[cgroup], 1);
	}
	if (number >= FOOTPRINT_SYSCALL_NUMBERS)
		number = FOOTPRINT_SYSCALL_NUMBERS - 1;
	note_syscall(state, known->tree, abi_of(task), number);
	note_syscall(state, cgroup, abi_of(task), number);
}

SEC("tp_btf/sys_enter")
int on_syscall(const __u64 *arguments)
{
	take_syscall(arguments[1]);
	return 0;
}

SEC("?tp/raw_syscalls:sys_enter")
int on_syscall_record(const __u64 *record)
{
	take_syscall(record[1]);
	return KEEP_EVENT;
}

// Every fork on the machine passes here, so a reused id never keeps its old tags. Unlike
// sched_process_fork, this has interrupts off, so the kernel never skips it.
SEC("tp_btf/sched_wakeup_new")
int on_fork(const __u64 *arguments)
{
	const struct task_struct *child = (void *)arguments[0];
	struct footprint_state *state = only_value(&shared_state);
	struct footprint_tags *from = tags_of(bpf_get_current_task_btf()), *to = tags_of(child);

	if (!state || !from || !to)
		return 0;
	*to = *from;
	if (child->pid == child->tgid)
		log_process(state, child, (struct footprint_tags){ to->tree, cgroup_tag(child) },
			    1);
	return 0;
}

static __always_inline void take_exec(int old_tid)
{
	const struct task_struct *task = bpf_get_current_task_btf();
	struct footprint_state *state = only_value(&shared_state);
	const struct footprint_tags *known = tags_of(task);
	struct footprint_tags tags;

	if (!state || !known)
		return;
	tags = (struct footprint_tags){ known->tree, cgroup_tag(task) };
	log_process(state, task, tags, 0);
	// A thread other than the main one has called exec, and has taken over the main thread's
	// id. ftrace dropped that id when the main thread exited, so the process is untraced for
	// now.
	if (settings.traces_functions && old_tid != task->pid && state->measuring) {
		__sync_fetch_and_add(&state->untraced[tags.tree % TAG_LIMIT], 1);
		__sync_fetch_and_add(&state->untraced[tags.cgroup % TAG_LIMIT], 1);
		state->threads_moved = 1;
	}
}

SEC("tp_btf/sched_process_exec")
int on_exec(const __u64 *arguments)
{
	take_exec((int)arguments[1]);
	return 0;
}

SEC("?tp/sched:sched_process_exec")
int on_exec_record(const __u64 *record)
{
	take_exec(*(const int *)(record + 2));
	return KEEP_EVENT;
}

SEC("tp_btf/cgroup_attach_task")
int on_move(const __u64 *arguments)
{
	const struct task_struct *task = (void *)arguments[2];
	struct footprint_state *state = only_value(&shared_state);
	const struct footprint_tags *known = tags_of(task);
	struct footprint_tags tags;

	if (!state || !known)
		return 0;
	tags = (struct footprint_tags){ known->tree, cgroup_tag(task) };
	if (tags.cgroup != known->cgroup) {
		log_process(state, task, tags, 0);
		state->threads_moved = 1;
	}
	return 0;
}

// Runs inside kfootprint, and lists the live threads of its pid namespace.
SEC("iter/task")
int list_threads(const struct bpf_iter__task *context)
{
	const struct task_struct *task = context->task, *reader = bpf_get_current_task_btf();
	const struct footprint_tags *known;
	struct footprint_thread thread;
	const char *numbers;

	if (!task || task->flags & PF_EXITING || !(known = tags_of(task)))
		return 0;
	__builtin_memset(&thread, 0, sizeof thread);
	describe(&thread.process, task, (struct footprint_tags){ known->tree, cgroup_tag(task) });
	thread.tid = task->pid;
	numbers = (const char *)BPF_CORE_READ(task, group_leader, thread_pid)->numbers;
	bpf_probe_read_kernel(&thread.local_pid, sizeof thread.local_pid,
			      numbers + (__u64)reader->thread_pid->level *
						bpf_core_type_size(struct upid));
	bpf_seq_write(context->meta->seq, &thread, sizeof thread);
	return 0;
}

char LICENSE[] SEC("license") = "GPL";
