// A thread's time off the CPU, from the scheduler's events: it leaves, is woken, and arrives again.
//
// The last two fire while another task is current, and a sandbox's kernel may run no BPF in some of
// its tasks. The scheduler's own sums then tell afterwards when they took place.
#pragma once

#include "bpf/scratch.h"

#include <stdbool.h>

// A task's se.sum_exec_runtime, which lags by up to a tick while it runs, and sched_info.run_delay.
struct scheduler_sums {
	__u64 runtime_ns, run_delay_ns;
};

struct off_cpu_clock {
	struct off_cpu totals;
	__u64 since_ns;	  // of its sleep or its wait for a CPU; 0 once all of that is in the totals
	__u64 arrived_ns; // if it has arrived without a wake-up
	struct scheduler_sums sums_at_leaving;
	bool is_asleep;
};

// Another CPU may have read its clock a little later.
static inline __attribute__((always_inline)) __u64 off_cpu_advance(struct off_cpu_clock *clock,
								   __u64 now)
{
	__u64 passed_ns = now > clock->since_ns ? now - clock->since_ns : 0;

	clock->since_ns += passed_ns;
	return passed_ns;
}

static inline __attribute__((always_inline)) void
off_cpu_leave(struct off_cpu_clock *clock, __u64 now, bool is_asleep, struct scheduler_sums sums)
{
	clock->since_ns = now;
	clock->sums_at_leaving = sums;
	clock->is_asleep = is_asleep;
}

// Returns how long the thread has slept: not at all, if it has yet to leave its CPU.
static inline __attribute__((always_inline)) __u64 off_cpu_wake(struct off_cpu_clock *clock,
								__u64 now)
{
	__u64 slept_ns = clock->is_asleep ? off_cpu_advance(clock, now) : 0;

	clock->totals.sleeping_ns += slept_ns;
	clock->is_asleep = false;
	clock->arrived_ns = 0;
	return slept_ns;
}

// The scheduler adds to run_delay only after this event, so a missed wake-up has to wait.
static inline __attribute__((always_inline)) void off_cpu_arrive(struct off_cpu_clock *clock,
								 __u64 now)
{
	if (clock->is_asleep) {
		clock->arrived_ns = now;
	} else if (clock->since_ns) {
		clock->totals.runnable_ns += off_cpu_advance(clock, now);
		clock->since_ns = 0;
	}
}

// For a thread that runs, though since_ns is set. Returns the length of any sleep that it ends.
static inline __attribute__((always_inline)) __u64
off_cpu_catch_up(struct off_cpu_clock *clock, __u64 now, struct scheduler_sums sums)
{
	__u64 arrived_ns =
		clock->arrived_ns ?: now - (sums.runtime_ns - clock->sums_at_leaving.runtime_ns);
	__u64 woken_ns = arrived_ns - (sums.run_delay_ns - clock->sums_at_leaving.run_delay_ns);
	__u64 slept_ns = off_cpu_wake(clock, woken_ns);

	off_cpu_arrive(clock, arrived_ns);
	return slept_ns;
}
