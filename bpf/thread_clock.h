// The time that threads spend off the CPU. The handler adds a thread when it first needs to know,
// and the hooks on the scheduler keep its times until it exits.
#pragma once

#include "bpf/base.h"
#include "bpf/scratch.h"
#include "bpf/sleep_record.h"

struct thread_clock {
	struct off_cpu off_cpu;
	__u64 since_ns; // of its sleep or its wait for a CPU; 0 while it runs
	__u32 is_asleep;
	// With FEATURE_SLEEPS:
	__u32 open_stems;	     // how many kinds of span it is inside
	struct wakeup_record wakeup; // is filled in as its parts become known
};

// By the address of the thread's task_struct.
MAP(thread_clocks, BPF_MAP_TYPE_HASH, 8, sizeof(struct thread_clock), BPF_F_NO_PREALLOC);
