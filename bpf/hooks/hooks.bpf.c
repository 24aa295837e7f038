// Hooks that follow the target's processes, and ask for a thread to be held while we arm what it is
// about to run. But for restrictions.h, none is on the path of every system call.
//
// A section that names its tracepoint's group too may be attached to the perf event instead.
#include "bpf/breakpoint.h"
#include "bpf/hooks/call_filter.h"
#include "bpf/hooks/doorbell.h"
#include "bpf/hooks/restrictions.h"
#include "bpf/hooks/system_call.h"

// The flags of each armed file, by the low half of its inode number.
MAP(armed_files, BPF_MAP_TYPE_HASH, 4, 4, BPF_F_NO_PREALLOC);
MAP(code_samples, BPF_MAP_TYPE_HASH, 4, sizeof(struct code_samples), BPF_F_NO_PREALLOC);
// The tasks that on_fork has dealt with, until they are first woken.
MAP(seen_forks, BPF_MAP_TYPE_HASH, 8, 8, 0);
// A bit for each fingerprint of each armed site.
MAP(fingerprints, BPF_MAP_TYPE_ARRAY, 4, 8, BPF_F_MMAPABLE);

// The kernel's own constants.
enum { PROT_WRITE = 2, PROT_EXEC = 4 };
enum { MAP_SHARED = 1, MAP_PRIVATE = 2, MAP_ANONYMOUS = 0x20, MAP_DENYWRITE = 0x800 };
enum {
	S_IXUGO = 0111,
	SIGTRAP = 5,
	SIGSEGV = 11,
	SIGNAL_GROUP_EXIT = 4,
	PF_EXITING = 4,
	PF_SIGNALED = 0x400
};

enum { HELD_CHILDREN_MAX = 16 };

static __always_inline void put_in_set(enum pid_set set, __u32 pid, bool is_in)
{
	__u64 *word = pid_set_word(set, pid), bit = 1ULL << (pid % 64);

	if (word && is_in)
		__sync_fetch_and_or(word, bit);
	else if (word && (*word & bit))
		__sync_fetch_and_and(word, ~bit);
}

static __always_inline bool follows_forks(void)
{
	return settings.scope == SCOPE_TREE || settings.scope == SCOPE_CGROUP;
}

// With -b, all processes are targets, but only those that map an armed file matter.
static __always_inline bool is_followed(__u32 pid)
{
	if (settings.scope == SCOPE_EVERYONE || !is_target(pid))
		return false;
	if (settings.scope == SCOPE_CGROUP)
		put_in_set(PID_SET_MEMBERS, pid, true);
	return true;
}

static __always_inline void tell_of_fork(void *context, struct task_event *event, bool may_wait)
{
	if (may_wait)
		send_event_and_wait(context, event);
	else
		send_event(context, event);
}

// Every new process's bits are written, so a reused pid never inherits a dead member's.
static __always_inline void follow_fork(void *context, __u64 task, bool may_wait)
{
	__u32 parent = visible_pid(bpf_get_current_task()), child = visible_pid(task);
	struct task_event event;
	bool is_member;

	if (child == parent)
		return;
	is_member = is_in_set(PID_SET_MEMBERS, parent);
	event = own_event(TASK_FORKED, (__u64)child << 32 | child);
	event.kernel_tid = kernel_word(task + settings.offsets.task_tid);
	event.other = parent;
	event.wants_hold = follows_forks() && is_in_set(PID_SET_LINKED, parent);
	put_in_set(PID_SET_MEMBERS, child, follows_forks() && is_member);
	put_in_set(PID_SET_LINKED, child, event.wants_hold);
	// It has inherited the memory that its parent shares with us.
	event.wants_hold |= settings.is_in_process && is_member;
	if (is_member)
		tell_of_fork(context, &event, may_wait);
	// The parent waits its turn too, or a burst of children would be more than we can hold.
	if (event.wants_hold &&
	    control.scope.held_count + control.scope.pending_count > HELD_CHILDREN_MAX) {
		event = own_event(TASK_FORKING, current_pid_and_tid());
		event.wants_hold = true;
		tell_of_fork(context, &event, may_wait);
	}
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	__u64 task = context->args[1];

	if (!settings.preempts_hooks || !bpf_map_update_elem(&seen_forks, &task, &task, BPF_ANY))
		follow_fork(context, task, true);
	return 0;
}

// This stands in where the kernel has skipped on_fork. It has interrupts off, so it is never
// skipped itself, but cannot wait.
SEC("raw_tp/sched_wakeup_new")
int on_first_wakeup(struct bpf_raw_tracepoint_args *context)
{
	__u64 task = context->args[0];

	if (bpf_map_delete_elem(&seen_forks, &task))
		follow_fork(context, task, false);
	return 0;
}

static __always_inline __u32 *flags_of_inode(__u64 inode)
{
	__u32 number = kernel_word(inode + settings.offsets.inode_number);

	return bpf_map_lookup_elem(&armed_files, &number);
}

SEC("raw_tp/sched:sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
	__u64 memory = kernel_word(bpf_get_current_task() + settings.offsets.task_mm);
	__u64 file = kernel_word(memory + settings.offsets.mm_program);
	__u32 *flags = flags_of_inode(kernel_word(file + settings.offsets.file_inode));
	struct task_event event = own_event(TASK_EXECED, current_pid_and_tid());
	bool is_ours = is_followed(event.pid);

	bpf_map_delete_elem(&code_samples, &event.pid);
	if (event.pid && event.pid == control.scope.starting_pid) {
		control.scope.starting_pid = 0;
		control.is_stopped = false;
	}
	event.other = HOOK_ARGUMENT(__u32, context, 1, 2) != (__u32)bpf_get_current_pid_tgid();
	event.wants_hold = is_ours ? follows_forks() : flags && (*flags & FILE_HOLDS_LOADERS);
	if (event.wants_hold || is_ours || (flags && settings.scope == SCOPE_EVERYONE))
		send_event_and_wait(context, &event);
	return KEEP_EVENT;
}

// From 2.35 on, glibc maps a library that is aligned to more than a page, as all are on arm64, at a
// fixed address in a range that it has reserved. Only the reservation reaches our hook. Other
// programs reserve memory too, but only the loader has just opened a file and read its header.
static __always_inline void take_reservation_for_library(struct mmap_call *call)
{
	enum { HEADER_READ_32 = 512, HEADER_READ_64 = 832 }; // glibc's FILEBUF_SIZE
	__u64 position;
	int fd;

	if (call->protection || (call->flags & ~MAP_DENYWRITE) != (MAP_PRIVATE | MAP_ANONYMOUS) ||
	    (fd = newest_descriptor()) < 0)
		return;
	position = kernel_word(file_of_descriptor(fd) + settings.offsets.file_position);
	if (position != (is_32_bit() ? HEADER_READ_32 : HEADER_READ_64))
		return;
	call->flags = MAP_PRIVATE | MAP_DENYWRITE;
	call->fd = fd;
}

// A loader starts with one mapping of the whole library, at an address that the kernel picks here.
// glibc's marks that with MAP_DENYWRITE; other loaders' libraries have execute permission.
SEC("raw_tp/mmap:vm_unmapped_area")
int on_mapping(struct bpf_raw_tracepoint_args *context)
{
	struct task_event event;
	struct mmap_call call;
	__u32 *flags;
	__u64 inode;
	bool is_ours;

	if (!is_in_system_call(NR_MMAP))
		return KEEP_EVENT;
	call = read_mmap_call();
	take_reservation_for_library(&call);
	if ((call.flags & (MAP_SHARED | MAP_ANONYMOUS)) || (call.protection & PROT_WRITE))
		return KEEP_EVENT;
	inode = kernel_word(file_of_descriptor(call.fd) + settings.offsets.file_inode);
	flags = flags_of_inode(inode);
	event = own_event(TASK_MAPPING, current_pid_and_tid());
	if (event.pid == settings.own_pid)
		return KEEP_EVENT;
	event.other = call.fd;
	event.address = HOOK_ARGUMENT(__u64, context, 0, 1);
	event.maps_code = (call.protection & PROT_EXEC) || (call.flags & MAP_DENYWRITE);
	is_ours = is_followed(event.pid) &&
		  (flags || event.maps_code ||
		   (kernel_word(inode + settings.offsets.inode_mode) & S_IXUGO));
	if (is_ours)
		event.wants_hold = follows_forks() || (flags && !event.maps_code);
	else if (flags)
		event.wants_hold =
			*flags & (event.maps_code ? FILE_HOLDS_LOADERS : FILE_HOLDS_READERS);
	if (event.wants_hold || is_ours || (flags && settings.scope == SCOPE_EVERYONE))
		send_event_and_wait(context, &event);
	return KEEP_EVENT;
}

static long try_parent_cgroup(__u32 level, __u64 *cgroup)
{
	(void)level;
	if (kernel_word(kernel_word(*cgroup + settings.offsets.cgroup_node) +
			settings.offsets.node_id) == control.scope.cgroup_id)
		return LOOP_DONE;
	*cgroup = kernel_word(*cgroup + settings.offsets.cgroup_parent);
	return *cgroup ? LOOP_ON : LOOP_DONE;
}

// Whoever moves a process in is held until that is armed, unless it is init.
SEC("raw_tp/cgroup_attach_task")
int on_cgroup_move(struct bpf_raw_tracepoint_args *context)
{
	struct task_event event = own_event(TASK_JOINED, current_pid_and_tid());
	__u64 cgroup = context->args[0];

	bpf_loop(CGROUP_DEPTH_MAX, try_parent_cgroup, &cgroup, 0);
	event.other = visible_pid(context->args[2]);
	event.wants_hold = cgroup && event.pid > 1;
	if (!event.tid)
		event.pid = event.tid = event.other;
	if (cgroup || is_in_set(PID_SET_MEMBERS, event.other))
		send_event(context, &event);
	return 0;
}

struct code {
	struct code_excerpt excerpt;
	__u32 fingerprint;
};

// A patch of --in-process makes a jump, or changes the distance of a jump or a call.
static long add_code_unit(__u32 index, struct code *code)
{
	enum { CALL = 0xe8, JUMP = 0xe9 };
	code_unit unit = code->excerpt.units[at_most(index + 1, FINGERPRINT_UNITS - 1)];

	if (unit == BREAKPOINT_CODE || (settings.is_in_process && (unit == CALL || unit == JUMP)))
		return LOOP_DONE;
	code->fingerprint = fingerprint_add(code->fingerprint, unit);
	return LOOP_ON;
}

// A copy of a jump of --in-process faults at the address that it leads to.
static __always_inline void tell_of_stray_jump(struct bpf_raw_tracepoint_args *context)
{
	enum { FAULT_ADDRESS_AT = 16 }; // in struct kernel_siginfo
	struct task_event event = own_event(TASK_STRAYED, current_pid_and_tid());

	event.wants_hold = true;
	if (context->args[2] == bpf_get_current_task() && is_in_set(PID_SET_MEMBERS, event.pid) &&
	    kernel_word(context->args[1] + FAULT_ADDRESS_AT) == event.ip)
		send_event(context, &event);
}

// Code that a program has copied takes its breakpoints along, and the kernel knows nothing of them.
SEC("raw_tp/signal_generate")
int on_signal(struct bpf_raw_tracepoint_args *context)
{
	struct code code = { .fingerprint = FINGERPRINT_START };
	__u64 task = context->args[2], *word;
	struct task_event event;

	if (settings.is_in_process && (int)context->args[0] == SIGSEGV)
		tell_of_stray_jump(context);
	if ((int)context->args[0] != SIGTRAP || task != bpf_get_current_task() ||
	    (__u32)kernel_word(task + settings.offsets.task_ptrace))
		return 0;
	event = own_event(TASK_TRAPPED, current_pid_and_tid());
	event.address = event.ip - BREAKPOINT_IP_ADVANCE;
	// The breakpoint itself may be gone, as we may just have repaired it for another thread.
	if (bpf_probe_read_user(&code.excerpt,
				at_most(fingerprint_size(event.address), sizeof code.excerpt),
				(void *)event.address))
		return 0;
	bpf_loop(FINGERPRINT_UNITS - 1, add_code_unit, &code, 0);
	word = array_item(&fingerprints, code.fingerprint % FINGERPRINT_FILTER_BITS / 64);
	if (!word || !(*word >> (code.fingerprint % 64) & 1))
		return 0;
	event.code = code.excerpt;
	event.wants_hold = true;
	bpf_get_current_comm(event.comm, sizeof event.comm);
	send_event(context, &event);
	return 0;
}

struct sample_search {
	const struct code_samples *samples;
	__u64 inode_number;
};

// Older kernels have taken the memory away by now, and the read fails.
static long try_sample(__u32 index, struct sample_search *search)
{
	const struct code_sample *sample =
		&search->samples->items[at_most(index, CODE_SAMPLES_MAX - 1)];
	__u64 code;

	if (!sample->address)
		return LOOP_DONE;
	if (!bpf_probe_read_user(&code, sizeof code, (void *)sample->address) &&
	    code == sample->unarmed_code)
		search->inode_number = sample->inode_number;
	return LOOP_ON;
}

// The first thread loses its memory, and wakes those that join it, before its own exit is
// announced. One of them may end the process in between.
static __always_inline bool ends_process_after_leader(__u64 task)
{
	__u64 leader = kernel_word(task + settings.offsets.task_leader);

	return leader != task && is_in_system_call(NR_EXIT_GROUP) &&
	       (kernel_word(leader + settings.offsets.task_flags) & (PF_EXITING | PF_SIGNALED)) ==
		       PF_EXITING;
}

SEC("raw_tp/sched:sched_process_exit")
int on_thread_exit(struct bpf_raw_tracepoint_args *context)
{
	__u64 ids = current_pid_and_tid(), task = bpf_get_current_task(), signal;
	struct sample_search search = { bpf_map_lookup_elem(&code_samples, &(__u32){ ids >> 32 }),
					0 };
	bool is_member = is_in_set(PID_SET_MEMBERS, ids >> 32);
	struct task_event event;

	if (!is_member && !search.samples)
		return KEEP_EVENT;
	signal = kernel_word(task + settings.offsets.task_signal);
	if (is_member && ends_process_after_leader(task)) {
		event = own_event(TASK_LEADERLESS, ids);
		send_event(context, &event);
	}
	event = own_event(TASK_EXITED, ids);
	if ((__u32)kernel_word(signal + settings.offsets.signal_live)) {
		if (event.pid != event.tid ||
		    (kernel_word(signal + settings.offsets.signal_flags) & SIGNAL_GROUP_EXIT) ||
		    kernel_word(signal + settings.offsets.signal_exec_task))
			return KEEP_EVENT;
		event.kind = TASK_LEADERLESS;
	} else if (search.samples) {
		bpf_loop(CODE_SAMPLES_MAX, try_sample, &search, 0);
		event.other = search.inode_number;
		bpf_map_delete_elem(&code_samples, &event.pid);
	}
	if (is_member || event.other)
		send_event(context, &event);
	return KEEP_EVENT;
}

static long note_inode(void *task, void *vma, void *unused)
{
	(void)task;
	(void)unused;
	control.scope.found_inode = kernel_word(
		kernel_word((__u64)vma + settings.offsets.vma_file) + settings.offsets.file_inode);
	return 0;
}

// usdtprobe runs this itself, on a mapping of its own. No system call names the inode under an
// overlay, which is the one that a uprobe binds.
SEC("raw_tp")
int find_inode(struct bpf_raw_tracepoint_args *context)
{
	return bpf_find_vma(bpf_get_current_task_btf(), context->args[0], note_inode, NULL, 0);
}
