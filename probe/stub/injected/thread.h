// Tells which thread has hit, mostly without a system call.
//
// A thread is known by its %fs base, but that passes to later threads, and to the child of a vfork.
// Making either takes the kernel many microseconds. So while hits with one base follow each other
// more closely than that, they are all from one thread. Its name and uid are asked again whenever
// there was time for a system call between two hits.
#pragma once

#include "stub/injected/runtime.h"

enum {
	// In nanoseconds, or in ticks, which are shorter.
	SAME_THREAD_GAP = 4096,

	// What other threads can change is asked again after so many hits.
	STREAK_HITS = 1024,
};

static __always_inline __u64 read_now(bool is_timed)
{
	return is_timed ? monotonic_ns() : __builtin_ia32_rdtsc();
}

// 0 if the CPU cannot tell it.
static __always_inline __u64 quick_fs_base(void)
{
	__u64 base = 0;

	if (likely(private_page.has_rdfsbase))
		__asm__ volatile("rdfsbase %0" : "=r"(base));
	return base;
}

// The time that the calls of this hit have taken is no part of the gap to the next.
static __always_inline void restart_gap(void)
{
	slot->thread.last_hit = read_now(window.is_timed);
}

void ask_for_ids(void);
void ask_for_name(void);
void ask_for_uid(void);

// Forgets what may no longer hold for the running thread.
static __always_inline void follow_streak(__u64 fs_base, __u64 now)
{
	struct known_thread *thread = &slot->thread;
	__u64 gap = now - thread->last_hit;

	if (unlikely(gap > window.call_ns))
		thread->has_name = thread->has_uid = false;
	if (unlikely(!fs_base || fs_base != thread->fs_base || gap > SAME_THREAD_GAP ||
		     !(slot->scratch.use_count % STREAK_HITS))) {
		thread->has_ids = thread->has_name = thread->has_uid = false;
		thread->streak++;
		// A signal may end the hit anywhere, so the order matters.
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		thread->fs_base = fs_base;
	}
	thread->last_hit = now;
}

static __always_inline const struct known_thread *thread_with_ids(void)
{
	if (unlikely(!slot->thread.has_ids))
		ask_for_ids();
	return &slot->thread;
}
