// Hooks that follow a process tree, and hold a launched one while we arm what it has just mapped.
#pragma once

#include "bpf/handler/scope.h"

enum { SIGNAL_CHLD = 17, SIGNAL_CONT = 18, PROTECT_WRITE = 2, PROTECT_EXEC = 4, ANONYMOUS = 0x20 };

// Every new task's bit is written, so a reused pid never inherits a dead member's.
SEC("raw_tp/sched_process_fork")
int follow_fork(struct bpf_raw_tracepoint_args *context)
{
	__u32 parent = visible_pid(context->args[0]), child = visible_pid(context->args[1]);
	__u64 *word = array_item(&members, child / 64), bit = 1ULL << (child % 64);

	if (!word || child == parent)
		return 0;
	if (is_member(parent))
		__sync_fetch_and_or(word, bit);
	else if (*word & bit)
		__sync_fetch_and_and(word, ~bit);
	return 0;
}

struct memory_call {
	bool is_mmap, is_mprotect;
	__u64 protection, flags;
};

static __always_inline struct memory_call finished_call(__u64 registers)
{
#ifdef __TARGET_x86_64
	enum { R10 = 7, SI = 13, DX = 12, NUMBER = 15, CS = 17, CS_32_BIT = 0x23 };
	bool narrow = (__u16)kernel_word(registers + 8 * CS) == CS_32_BIT;
	__u64 number = kernel_word(registers + 8 * NUMBER);

	return (struct memory_call){ number == (narrow ? 192 : 9), number == (narrow ? 125 : 10),
				     kernel_word(registers + 8 * DX),
				     kernel_word(registers + 8 * (narrow ? SI : R10)) };
#else
	enum { X2 = 2, X3 = 3, NUMBER = 35 };
	__u32 number = kernel_word(registers + 8 * NUMBER);

	return (struct memory_call){ number == 222, number == 226, kernel_word(registers + 8 * X2),
				     kernel_word(registers + 8 * X3) };
#endif
}

// The thread is under ptrace, so a signal stops it until we have swallowed that. Should we die
// first, neither signal does harm. SIGCONT stops a seized thread even while it is blocked, but it
// interrupts the other threads too, so it comes second.
SEC("raw_tp/sys_exit")
int hold_after_mapping(struct bpf_raw_tracepoint_args *context)
{
	struct memory_call call;
	__u64 blocked;

	if (!is_member(current_pid_and_tid() >> 32) || control.is_stopped)
		return 0;
	call = finished_call(context->args[0]);
	if (!(call.is_mmap && (call.protection & PROTECT_EXEC) && !(call.flags & ANONYMOUS)) &&
	    !(call.is_mprotect && !(call.protection & PROTECT_WRITE) && control.holds_at_mprotect))
		return 0;
	blocked = kernel_word(bpf_get_current_task() + control.offsets.task_blocked);
	bpf_send_signal_thread(blocked >> (SIGNAL_CHLD - 1) & 1 ? SIGNAL_CONT : SIGNAL_CHLD);
	return 0;
}
