#include "bpf/off_cpu_clock.h"

#include <criterion/criterion.h>
#include <stdlib.h>

enum { TURNS = 10000, TIME_MAX_NS = 1000000 };

static struct off_cpu_clock tested;
static struct off_cpu right;
static struct scheduler_sums sums = { 123456789, 987654 };
static __u64 now_ns = 1000000000;
static unsigned short seed[3] = { 15 };

static __u64 pass_time(void)
{
	__u64 passed_ns = 1 + nrand48(seed) % TIME_MAX_NS;

	now_ns += passed_ns;
	return passed_ns;
}

// The thread leaves its CPU, comes back, and runs for a while.
static void take_turn(bool sleeps, bool sees_wakeup, bool sees_arrival, bool runtime_lags)
{
	__u64 slept_ns = 0, reported_ns = 0, waited_ns, ran_ns;

	off_cpu_leave(&tested, now_ns, sleeps, sums);
	if (sleeps)
		right.sleeping_ns += slept_ns = pass_time();
	if (sleeps && sees_wakeup)
		reported_ns += off_cpu_wake(&tested, now_ns);
	right.runnable_ns += waited_ns = pass_time();
	if (sees_arrival)
		off_cpu_arrive(&tested, now_ns);
	sums.run_delay_ns += waited_ns;
	ran_ns = pass_time();
	sums.runtime_ns += runtime_lags ? 0 : ran_ns;
	if (tested.since_ns)
		reported_ns += off_cpu_catch_up(&tested, now_ns, sums);
	sums.runtime_ns += runtime_lags ? ran_ns : 0;
	cr_assert_eq(reported_ns, slept_ns);
	cr_assert_eq(tested.totals.sleeping_ns, right.sleeping_ns);
	cr_assert_eq(tested.totals.runnable_ns, right.runnable_ns);
	cr_assert(!tested.since_ns && !tested.is_asleep && !tested.arrived_ns);
}

Test(off_cpu_clock, is_right_whichever_events_are_missed)
{
	for (int turn = 0; turn < TURNS; turn++)
		take_turn(nrand48(seed) % 4, nrand48(seed) % 2, nrand48(seed) % 2, false);
}

Test(off_cpu_clock, needs_no_runtime_after_an_arrival)
{
	for (int turn = 0; turn < TURNS; turn++)
		take_turn(nrand48(seed) % 4, nrand48(seed) % 2, true, true);
}

Test(off_cpu_clock, counts_no_sleep_for_a_thread_that_is_woken_on_its_cpu)
{
	cr_assert_eq(off_cpu_wake(&tested, now_ns), 0);
	off_cpu_arrive(&tested, now_ns);
	cr_assert(!tested.totals.sleeping_ns && !tested.totals.runnable_ns && !tested.since_ns);
}

Test(off_cpu_clock, counts_no_more_than_the_time_since_leaving)
{
	off_cpu_leave(&tested, now_ns, true, sums);
	off_cpu_arrive(&tested, now_ns + 100);
	sums.run_delay_ns += 150;
	cr_assert_eq(off_cpu_catch_up(&tested, now_ns + 200, sums), 0);
	cr_assert(tested.totals.sleeping_ns == 0 && tested.totals.runnable_ns == 100);
}
