// Under --in-process, tells of a process that is about to forbid itself system calls or the time
// stamp counter. The stub uses both, so its sites must go back to their uprobes first. No other
// tracepoint comes before seccomp takes effect, so only such a run has a hook on every system call.
// The same goes for userfaultfd, as a read of the stub's could wait for its own thread.
#pragma once

#include "bpf/hooks/doorbell.h"
#include "bpf/hooks/system_call.h"

MAP(restrictions, BPF_MAP_TYPE_RINGBUF, 0, 0, 0);

// The kernel's own constants, for x86-64.
enum { NR_IOCTL = 16, NR_PRCTL = 157, NR_SECCOMP = 317, NR_USERFAULTFD = 323 };
enum { USERFAULTFD_IOC_NEW = 0xaa00 };
enum { PR_SET_SECCOMP = 22, PR_SET_TSC = 26, PR_SET_SYSCALL_USER_DISPATCH = 59 };
enum { SECCOMP_SET_MODE_STRICT, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC = 1 };
enum { FIRST_ARGUMENT = 14, SECOND_ARGUMENT = 13, THIRD_ARGUMENT = 12 };

enum { UNPATCHING_PATIENCE_NS = 100000000, UNPATCHING_ROUNDS_MAX = 1 << 23 };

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

// A hold stops only the caller, and only once the filter is in force. One that is for all threads
// must wait here instead.
static __always_inline void await_unpatching(const struct task_event *event)
{
	struct restriction restriction = { event->pid, bpf_get_smp_processor_id() };
	struct wait wait = { array_item(&doorbells, restriction.cpu), event->pid,
			     event->time_ns + UNPATCHING_PATIENCE_NS };

	if (!wait.doorbell)
		return;
	wait.doorbell->unpatched_pid = 0;
	if (!bpf_ringbuf_output(&restrictions, &restriction, sizeof restriction,
				BPF_RB_FORCE_WAKEUP))
		bpf_loop(UNPATCHING_ROUNDS_MAX, look_for_unpatching, &wait, 0);
}

SEC("raw_tp/sys_enter")
int on_system_call(struct bpf_raw_tracepoint_args *context)
{
	__u64 number = context->args[1];
	struct task_event event;

	if (!restricts(number))
		return 0;
	event = own_event(TASK_RESTRICTING, current_pid_and_tid());
	if (!is_in_set(PID_SET_MEMBERS, event.pid) || !control.scope.sends_events)
		return 0;
	if (number == NR_SECCOMP && (user_register(SECOND_ARGUMENT) & SECCOMP_FILTER_FLAG_TSYNC))
		await_unpatching(&event);
	event.wants_hold = true;
	send_event_and_wait(context, &event);
	return 0;
}
