// Keeps a signal handler that hits a probe from finding its thread's spans half changed.
//
// To block signals for a hit takes two system calls, so a process does that only once a handler has
// been seen to interrupt one. The spans of that first handler are kept apart from its thread's.
#pragma once

#include "stub/injected/thread.h"

// `busy` is the slot that the running thread has used last, and has now found busy.
static __always_inline void notice_interruption(const struct slot *busy)
{
	if (READ_ONCE(busy->unguarded_thread) == (quick_fs_base() ?: 1))
		window.blocks_signals = true;
}

// Whether the thread has a hit under way that did not block signals. One whose frame leaves no room
// for a signal's own was left by longjmp.
static __always_inline bool has_interrupted_hit(__u64 fs_base)
{
	enum { SIGNAL_FRAME_MIN = 1024 };

	for (__u32 i = 0; fs_base && i <= READ_ONCE(window.last_slot) && i < SLOTS_MAX; i++) {
		struct slot *other = &window.slots[i];
		__u64 distance;

		if (READ_ONCE(other->unguarded_thread) != fs_base)
			continue;
		distance = other->scratch.is_busy - slot->scratch.is_busy;
		if (distance + SIGNAL_FRAME_MIN >= 2ULL * SIGNAL_FRAME_MIN)
			return true;
		other->unguarded_thread = 0;
	}
	return false;
}

// Returns whether it has blocked signals. Those that faults raise stay open, as they would kill.
static __always_inline bool guard_spans(__u64 fs_base, __u64 *before)
{
	enum { BLOCK = 0, ILL = 4, TRAP = 5, BUS = 7, FPE = 8, SEGV = 11, SYS = 31 };
	static const __u64 signals = ~((1ULL << ILL | 1ULL << TRAP | 1ULL << BUS | 1ULL << FPE |
					1ULL << SEGV | 1ULL << SYS) >>
				       1);

	slot->unguarded_thread = fs_base;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	slot->scratch.thread_start = 0;
	if (likely(fs_base && !READ_ONCE(window.blocks_signals)))
		return false;
	slot->unguarded_thread = 0;
	if (system_call(__NR_rt_sigprocmask, BLOCK, (long)&signals, (long)before, sizeof signals,
			0))
		return false;
	slot->scratch.thread_start = has_interrupted_hit(fs_base);
	return true;
}

// This call is made even if the others are forbidden, or the signals would stay blocked.
static __always_inline void restore_signals(const __u64 *before)
{
	enum { SET_MASK = 2 };
	register long size __asm__("r10") = sizeof *before;
	long number = __NR_rt_sigprocmask;

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"((long)SET_MASK), "S"(before), "d"(0L), "r"(size)
			 : "rcx", "r11", "memory");
}
