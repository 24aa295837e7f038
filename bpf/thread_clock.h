// The time that threads spend off the CPU. The handler adds a thread when it first needs to know,
// and the hooks on the scheduler keep its times until it exits.
#pragma once

#include "bpf/off_cpu_clock.h"
#include "bpf/record_ring.h"
#include "bpf/sleep_record.h"

struct thread_clock {
	struct off_cpu_clock off_cpu;
	// With FEATURE_SLEEPS:
	__u32 open_stems;	     // how many kinds of span it is inside
	struct wakeup_record wakeup; // is filled in as its parts become known
};

// By the address of the thread's task_struct.
MAP(thread_clocks, BPF_MAP_TYPE_HASH, 8, sizeof(struct thread_clock), BPF_F_NO_PREALLOC);

static __always_inline bool wants_sleeps(void)
{
	return settings.features & FEATURE_SLEEPS;
}

static __always_inline bool is_inside_span(const struct thread_clock *clock)
{
	return wants_sleeps() && clock->open_stems && !control.is_stopped;
}

// When the reader falls behind, stacks give way first and then wake-ups, so that spans still fit.
static __always_inline bool ring_is_below(__u32 quarters)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA) < settings.ring_size / 4 * quarters;
}

static __always_inline void send_of_sleeper(struct sleeper *record, __u16 schema, __u64 size)
{
	record->schema = schema;
	record_ring_output(record, size);
}

static __always_inline void report_wakeup(struct thread_clock *clock, __u64 slept_ns)
{
	if (!is_inside_span(clock))
		return;
	clock->wakeup.duration_ns = slept_ns;
	if (slept_ns && ring_is_below(3))
		send_of_sleeper(&clock->wakeup.sleeper, SCHEMA_WAKEUP, sizeof clock->wakeup);
	// If the kernel does not tell of the next waker, this one must not get the blame.
	clock->wakeup.waker = (struct waker){ .kind = WAKER_UNKNOWN };
}

static __always_inline struct scheduler_sums own_scheduler_sums(void)
{
	const volatile struct kernel_offsets *offsets = &settings.offsets;
	void *task = current_task();

	return (struct scheduler_sums){ TASK_MEMBER(__u64, task, offsets->task_runtime),
					offsets->task_run_delay
						? TASK_MEMBER(__u64, task, offsets->task_run_delay)
						: 0 };
}

// The clock must be the current thread's.
static __always_inline void catch_up(struct thread_clock *clock)
{
	bool was_asleep = clock->off_cpu.is_asleep;
	__u64 slept_ns;

	if (!clock->off_cpu.since_ns)
		return;
	slept_ns = off_cpu_catch_up(&clock->off_cpu, bpf_ktime_get_ns(), own_scheduler_sums());
	if (was_asleep)
		report_wakeup(clock, slept_ns);
}
