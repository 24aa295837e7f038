#include "stub/injected/thread.h"

#include <linux/prctl.h>

void ask_for_ids(void)
{
	struct known_thread *thread = &slot->thread;
	__u32 tid = thread->fs_base ? request_permit(PERMIT_IDENTITY, 0, 0, 0)
				    : system_call(__NR_gettid, 0, 0, 0, 0, 0);
	__u32 pid = private_page.own_pid;

	if (tid != pid && (tid != thread->tid || !thread->is_own_process))
		pid = system_call(__NR_getpid, 0, 0, 0, 0, 0);
	thread->is_own_process = pid == private_page.own_pid;
	thread->pid = thread->is_own_process ? private_page.pid : pid;
	thread->tid = tid;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	// The parent of a vfork can go on very soon after its child's last hit.
	thread->asked_at = thread->is_own_process ? slot->now : 0;
	thread->has_ids = true;
}

// These two are kept for later hits only if this one or an earlier has asked for the permit.

void ask_for_name(void)
{
	thread_with_ids();
	system_call(__NR_prctl, PR_GET_NAME, (long)slot->thread.name, 0, 0, 0);
	slot->thread.has_name = true;
}

void ask_for_uid(void)
{
	thread_with_ids();
	slot->thread.uid = system_call(__NR_getuid, 0, 0, 0, 0, 0);
	slot->thread.has_uid = true;
}
