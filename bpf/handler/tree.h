// Hooks that follow a process tree, and hold a launched one while we arm what it has just mapped.
#pragma once

#include "bpf/handler/scope.h"

enum { SIGNAL_CHLD = 17, SIGNAL_CONT = 18, PROTECT_WRITE = 2, PROTECT_EXEC = 4, ANONYMOUS = 0x20 };
enum { SET_PTRACER = 0x59616d61 };

// Every new task's bit is written, so a reused pid never inherits a dead member's.
SEC("raw_tp/sched_process_fork")
int follow_fork(struct bpf_raw_tracepoint_args *context)
{
	__u32 parent = visible_pid(context->args[0]), child = visible_pid(context->args[1]);
	__u64 *word = array_item(&members, child / 64), bit = 1ULL << (child % 64);

	if (!word || child == parent)
		return 0;
	if (settings.scope == SCOPE_TREE && is_member(parent))
		__sync_fetch_and_or(word, bit);
	else if (*word & bit)
		__sync_fetch_and_and(word, ~bit);
	return 0;
}

// A perf event falls silent with the first thread. Once the others have gone too, nothing would
// tell that from an ordinary exit.
SEC("raw_tp/sched_process_exit")
int notice_leaderless(struct bpf_raw_tracepoint_args *context)
{
	enum { WHOLE_GROUP_EXITS = 4 };
	__u64 ids = current_pid_and_tid(), signal;

	if (ids >> 32 != (__u32)ids || !is_member(ids))
		return 0;
	signal = kernel_word(context->args[0] + settings.offsets.task_signal);
	if ((__u32)kernel_word(signal + settings.offsets.signal_live) &&
	    !(kernel_word(signal + settings.offsets.signal_flags) & WHOLE_GROUP_EXITS))
		control.scope.leaderless_pid = ids;
	return 0;
}

struct call {
	__u64 number, registers;
	bool is_narrow;
};

#ifdef __TARGET_x86_64
enum { MMAP = 9, MPROTECT = 10, PRCTL = 157, MMAP_32 = 192, MPROTECT_32 = 125 };

static __always_inline struct call finished_call(__u64 registers)
{
	enum { NUMBER = 15, CS = 17, CS_32_BIT = 0x23 };

	return (struct call){ kernel_word(registers + 8 * NUMBER), registers,
			      (__u16)kernel_word(registers + 8 * CS) == CS_32_BIT };
}

static __always_inline __u64 argument(struct call call, int index)
{
	enum { R10 = 7, DX = 12, SI = 13, DI = 14 };

	return kernel_word(call.registers + 8 * (index < 3	  ? DI - index
						 : call.is_narrow ? SI
								  : R10));
}
#else
enum { MMAP = 222, MPROTECT = 226, PRCTL = 167, MMAP_32 = -1, MPROTECT_32 = -1 };

static __always_inline struct call finished_call(__u64 registers)
{
	enum { NUMBER = 35 };

	return (struct call){ (__u32)kernel_word(registers + 8 * NUMBER), registers, false };
}

static __always_inline __u64 argument(struct call call, int index)
{
	enum { ORIGINAL_X0 = 34 };

	return kernel_word(call.registers + 8 * (index ?: ORIGINAL_X0));
}
#endif

static __always_inline bool needs_hold(struct call call)
{
	if (call.number == (__u64)(call.is_narrow ? MMAP_32 : MMAP))
		return (argument(call, 2) & PROTECT_EXEC) && !(argument(call, 3) & ANONYMOUS);
	if (call.number == (__u64)(call.is_narrow ? MPROTECT_32 : MPROTECT))
		return control.scope.holds_at_mprotect && !(argument(call, 2) & PROTECT_WRITE);
	// It is about to attach a tracer of its own, as LeakSanitizer and crash reporters do.
	if (call.is_narrow || call.number != PRCTL || argument(call, 0) != SET_PTRACER ||
	    (int)argument(call, 1) <= 0)
		return false;
	bpf_map_update_elem(&leaving, &(__u32){ current_pid_and_tid() },
			    &(__u32){ current_pid_and_tid() >> 32 }, BPF_ANY);
	return true;
}

// The thread is under ptrace, so a signal stops it until we have swallowed that. Should we die
// first, neither signal does harm. SIGCONT stops a seized thread even while it is blocked, but it
// interrupts the other threads too, so it comes second.
SEC("raw_tp/sys_exit")
int hold_after_mapping(struct bpf_raw_tracepoint_args *context)
{
	__u64 task = bpf_get_current_task(), blocked;

	if (!is_member(current_pid_and_tid() >> 32) || control.is_stopped ||
	    !(__u32)kernel_word(task + settings.offsets.task_ptrace) ||
	    !needs_hold(finished_call(context->args[0])))
		return 0;
	blocked = kernel_word(task + settings.offsets.task_blocked);
	bpf_send_signal_thread(blocked >> (SIGNAL_CHLD - 1) & 1 ? SIGNAL_CONT : SIGNAL_CHLD);
	return 0;
}
