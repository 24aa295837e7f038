// Tells which thread has hit, mostly without a system call.
//
// A thread is known by its %fs base, but that passes to later threads, and to the child of a vfork.
// So what the kernel has said of it is used again only under a permit.
#pragma once

#include "stub/injected/permits.h"

// 0 if the CPU cannot tell it.
static __always_inline __u64 quick_fs_base(void)
{
	__u64 base = 0;

	if (likely(private_page.has_rdfsbase))
		__asm__ volatile("rdfsbase %0" : "=r"(base));
	return base;
}

void ask_for_ids(void);
void ask_for_name(void);
void ask_for_uid(void);

// Forgets what may no longer hold for the running thread.
static __always_inline void follow_thread(__u64 fs_base)
{
	struct known_thread *thread = &slot->thread;

	if (unlikely(!fs_base || fs_base != thread->fs_base || !is_recent(thread->asked_at))) {
		thread->has_ids = thread->has_name = thread->has_uid = false;
		thread->sent_cpu = 0;
		// A signal may end the hit anywhere, so the order matters.
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		thread->fs_base = fs_base;
	}
}

static __always_inline const struct known_thread *thread_with_ids(void)
{
	if (unlikely(!slot->thread.has_ids))
		ask_for_ids();
	return &slot->thread;
}
