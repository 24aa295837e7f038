// Adds up how long the threads that have opened a span wait for a CPU, and how long they sleep.
#include "bpf/hooks/sleeps.h"

// The kernel's own constant.
enum { TASK_DEAD = 0x80 };

// The event has the state that the thread asked for. With a signal pending, it stays runnable.
static __always_inline void leave_cpu(struct thread_clock *clock, bool is_preempted)
{
	bool is_asleep =
		!is_preempted && TASK_MEMBER(__u32, current_task(), settings.offsets.task_state);

	catch_up(clock);
	off_cpu_leave(&clock->off_cpu, bpf_ktime_get_ns(), is_asleep, own_scheduler_sums());
	if (is_asleep && is_inside_span(clock))
		send_sleep(clock);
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
		leave_cpu(before, (__u8)context->args[0]);
	}
	if (after)
		off_cpu_arrive(&after->off_cpu, bpf_ktime_get_ns());
	return 0;
}

// The kernel holds the lock of the task's run queue, so this cannot race with its switch.
SEC("raw_tp/sched_wakeup")
int on_wakeup(struct bpf_raw_tracepoint_args *context)
{
	__u64 task = context->args[0];
	struct thread_clock *clock = bpf_map_lookup_elem(&thread_clocks, &task);

	if (clock && !clock->off_cpu.arrived_ns)
		report_wakeup(clock, off_cpu_wake(&clock->off_cpu, bpf_ktime_get_ns()));
	return 0;
}
