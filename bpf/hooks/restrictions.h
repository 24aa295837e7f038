// Under --in-process, tells of a process that is about to forbid itself system calls or the time
// stamp counter. The stub uses both, so its sites must go back to their uprobes first. No other
// tracepoint comes before seccomp takes effect, so only such a run has a hook on every system call.
// The same goes for userfaultfd, as a read of the stub's could wait for its own thread, and for
// calls that would replace our pages or lock them in memory.
#pragma once

#include "bpf/hooks/doorbell.h"
#include "bpf/hooks/overlaps.h"
#include "bpf/hooks/permits.h"
#include "bpf/hooks/system_call.h"

MAP(restrictions, BPF_MAP_TYPE_RINGBUF, 0, 0, 0);

// The kernel's own constants, for x86-64.
enum { NR_IOCTL = 16, NR_MLOCKALL = 151, NR_PRCTL = 157, NR_SECCOMP = 317, NR_USERFAULTFD = 323 };
enum { NR_PERF_EVENT_OPEN = 298, NR_BPF = 321 };
enum { USERFAULTFD_IOC_NEW = 0xaa00 };
enum { PR_SET_SECCOMP = 22, PR_SET_TSC = 26, PR_SET_SYSCALL_USER_DISPATCH = 59 };
enum { SECCOMP_SET_MODE_STRICT, SECCOMP_SET_MODE_FILTER };
enum { FIRST_ARGUMENT = 14, SECOND_ARGUMENT = 13, THIRD_ARGUMENT = 12 };

enum { UNPATCHING_PATIENCE_NS = 250000000, UNPATCHING_ROUNDS_MAX = 1 << 23 };

// Libraries find out what the kernel supports by calls that must fail.
static __always_inline bool restricts(__u64 number)
{
	__u32 operation;

	if (number == NR_IOCTL)
		return (__u32)user_register(SECOND_ARGUMENT) == USERFAULTFD_IOC_NEW;
	if (number != NR_PRCTL && number != NR_SECCOMP)
		return number == NR_USERFAULTFD;
	operation = user_register(FIRST_ARGUMENT);
	if (number == NR_PRCTL)
		return operation == PR_SET_SECCOMP || operation == PR_SET_TSC ||
		       operation == PR_SET_SYSCALL_USER_DISPATCH;
	if (operation == SECCOMP_SET_MODE_STRICT)
		return !(__u32)user_register(SECOND_ARGUMENT);
	return operation == SECCOMP_SET_MODE_FILTER && user_register(THIRD_ARGUMENT);
}

static long look_for_unpatching(__u32 round, struct wait *wait)
{
	(void)round;
	return wait->doorbell->unpatched_pid == wait->tid || bpf_ktime_get_ns() > wait->until_ns
		       ? LOOP_DONE
		       : LOOP_ON;
}

// A hold stops only the caller, only once its call is complete, and not while usdtprobe is stopped.
// So the call waits here.
static __always_inline void await_unpatching(const struct task_event *event)
{
	struct restriction restriction = { 0, event->pid, bpf_get_smp_processor_id(),
					   event->other };
	struct wait wait = { array_item(&doorbells, restriction.cpu), event->pid,
			     event->time_ns + UNPATCHING_PATIENCE_NS };

	if (!wait.doorbell)
		return;
	wait.doorbell->unpatched_pid = 0;
	wait.doorbell->awaits_unpatching = true;
	if (!bpf_ringbuf_output(&restrictions, &restriction, sizeof restriction,
				BPF_RB_FORCE_WAKEUP))
		bpf_loop(UNPATCHING_ROUNDS_MAX, look_for_unpatching, &wait, 0);
	wait.doorbell->awaits_unpatching = false;
}

struct arming_call {
	__u64 offsets; // the address of an array of them
	__u32 pid;
};

static long tell_of_uprobe(__u32 index, const struct arming_call *call)
{
	struct restriction restriction = { .pid = call->pid };

	bpf_probe_read_user(&restriction.offset, sizeof restriction.offset,
			    (__u64 *)call->offsets + index);
	if (restriction.offset)
		bpf_ringbuf_output(&restrictions, &restriction, sizeof restriction, 0);
	return LOOP_ON;
}

static __always_inline __u32 user_word(__u64 address)
{
	__u32 word = 0;

	bpf_probe_read_user(&word, sizeof word, (void *)address);
	return word;
}

// A usdtprobe, whose workers make its links, takes another run's jumps out by itself.
static __always_inline bool is_usdtprobe(void)
{
	const __u64 start_of_worker_name = 0x726f772d74647375; // "usdt-wor"
	__u64 name[2];

	bpf_get_current_comm(name, sizeof name);
	return *name == start_of_worker_name || current_pid_and_tid() >> 32 == settings.own_pid;
}

// Newer kernels put no breakpoint over a jump, so we must make way for another tracer's uprobes.
static __always_inline void tell_of_uprobes(__u64 number)
{
	// The kernel's constants, and places in struct perf_event_attr and in union bpf_attr.
	enum { FIXED_PERF_TYPES = 6, PERF_OFFSET_AT = 64, LINK_CREATE = 28, UPROBE_MULTI = 48 };
	enum { LINK_TYPE_AT = 8, LINK_OFFSETS_AT = 24, LINK_COUNT_AT = 48, LINK_PID_AT = 56 };
	enum { TOLD_OFFSETS_MAX = 4096 };
	__u64 first = user_register(FIRST_ARGUMENT), second = user_register(SECOND_ARGUMENT);
	struct arming_call call = { first + PERF_OFFSET_AT, (int)second < 0 ? 0 : second };
	__u32 count = number == NR_PERF_EVENT_OPEN && user_word(first) >= FIXED_PERF_TYPES;

	if (number == NR_BPF && (__u32)first == LINK_CREATE &&
	    user_word(second + LINK_TYPE_AT) == UPROBE_MULTI) {
		bpf_probe_read_user(&call.offsets, sizeof call.offsets,
				    (void *)(second + LINK_OFFSETS_AT));
		call.pid = user_word(second + LINK_PID_AT);
		count = user_word(second + LINK_COUNT_AT);
	}
	if (count && (!call.pid || is_in_set(PID_SET_MEMBERS, call.pid)) && !is_usdtprobe())
		bpf_loop(at_most(count, TOLD_OFFSETS_MAX), tell_of_uprobe, &call, 0);
}

static __always_inline void tell_of_restriction(void *context, __u64 number)
{
	enum restricting_call call = RESTRICTS_CALLS;
	struct task_event event;

	if (number == NR_MLOCKALL)
		call = LOCKS_ALL;
	else if (overlaps_own_pages(number))
		call = REPLACES_PAGES;
	else if (!restricts(number))
		return;
	event = own_event(call == RESTRICTS_CALLS ? TASK_RESTRICTING : TASK_EVICTING,
			  current_pid_and_tid());
	event.other = call;
	if (!is_in_set(PID_SET_MEMBERS, event.pid) || !control.scope.sends_events)
		return;
	if (call != LOCKS_ALL && control.scope.may_patch)
		await_unpatching(&event);
	event.wants_hold = true;
	send_event_and_wait(context, &event);
}

// The call's number is the second word of the record too.
SEC("raw_tp/raw_syscalls:sys_enter")
int on_system_call(struct bpf_raw_tracepoint_args *context)
{
	__u64 number = context->args[1];

	uphold_permits(number);
	if (number == NR_PERF_EVENT_OPEN || number == NR_BPF)
		tell_of_uprobes(number);
	tell_of_restriction(context, number);
	return KEEP_EVENT;
}

// A perf event's program is skipped while a thread is preempted in a call that uses a BPF map. That
// is rare, but could cost the process its life, so the raw tracepoint is watched as well.
SEC("raw_tp/sys_enter")
int on_system_call_again(struct bpf_raw_tracepoint_args *context)
{
	tell_of_restriction(context, context->args[1]);
	return 0;
}
