// Adds up how long the threads that have opened a span wait for a CPU, and how long they sleep.
#include "bpf/hooks/sleeps.h"

// The kernel's own constant.
enum { TASK_DEAD = 0x80 };

// Another CPU may have read its clock a little later.
static __always_inline __u64 time_since(const struct thread_clock *clock, __u64 now)
{
	return now - at_most(clock->since_ns, now);
}

// Its arguments are: whether it is a preemption, the task that leaves, the one that comes, and the
// state of the first.
SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
	__u64 leaving = context->args[1], coming = context->args[2];
	struct thread_clock *before = bpf_map_lookup_elem(&thread_clocks, &leaving);
	struct thread_clock *after = bpf_map_lookup_elem(&thread_clocks, &coming);

	if (wants_sleeps())
		forget_interrupts();
	if (before && (context->args[3] & TASK_DEAD)) {
		send_exit(before);
		bpf_map_delete_elem(&thread_clocks, &leaving);
	} else if (before) {
		before->since_ns = bpf_ktime_get_ns();
		before->is_asleep = !(__u8)context->args[0] && (__u32)context->args[3];
		if (before->is_asleep && is_inside_span(before))
			send_sleep(before);
	}
	// One that seemed to fall asleep but was never woken had a signal pending, and stayed
	// runnable.
	if (after && after->since_ns) {
		after->off_cpu.runnable_ns += time_since(after, bpf_ktime_get_ns());
		after->since_ns = after->is_asleep = 0;
	}
	return 0;
}

// The kernel holds the lock of the task's run queue, so this cannot race with its switch.
SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *context)
{
	__u64 task = context->args[0], now;
	struct thread_clock *clock = bpf_map_lookup_elem(&thread_clocks, &task);

	if (!clock || !clock->is_asleep)
		return 0;
	now = bpf_ktime_get_ns();
	clock->off_cpu.sleeping_ns += time_since(clock, now);
	if (is_inside_span(clock))
		send_wakeup(clock, time_since(clock, now));
	clock->since_ns = now;
	clock->is_asleep = false;
	return 0;
}
