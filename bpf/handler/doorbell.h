// Hands a task event to the thread that waits for this CPU's events (target/holds.c).
#pragma once

#include "bpf/handler/scope.h"
#include "bpf/task_event.h"

MAP(task_events, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, 0);
MAP(doorbells, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct doorbell), BPF_F_MMAPABLE);

// Nothing else runs on this CPU while a hook waits.
enum { ANSWER_PATIENCE_NS = 2000000, ANSWER_ROUNDS_MAX = 1 << 20 };

static __always_inline __u64 user_register(int index)
{
	return kernel_word(bpf_task_pt_regs(bpf_get_current_task_btf()) + 8 * index);
}

static __always_inline struct task_event own_event(enum task_event_kind kind, __u64 ids)
{
	return (struct task_event){ .time_ns = bpf_ktime_get_ns(),
				    .ip = user_register(MACHINE_IP),
				    .pid = ids >> 32,
				    .tid = ids,
				    .kind = kind };
}

// A thread outside our pid namespace has no id by which we could act on it.
static __always_inline bool send_event(void *context, struct task_event *event)
{
	if (!control.scope.sends_events || !event->tid)
		return false;
	if (!bpf_perf_event_output(context, &task_events, BPF_F_CURRENT_CPU, event, sizeof *event))
		return true;
	__sync_fetch_and_add(&control.scope.lost_events, 1);
	return false;
}

struct wait {
	volatile struct doorbell *doorbell;
	__u64 tid, until_ns;
};

static long look_for_answer(__u32 round, struct wait *wait)
{
	(void)round;
	return wait->doorbell->answered_tid == wait->tid || bpf_ktime_get_ns() > wait->until_ns
		       ? LOOP_DONE
		       : LOOP_ON;
}

// For hooks that run with interrupts on, as the wake-up comes by an interrupt.
static __always_inline void send_event_and_wait(void *context, struct task_event *event)
{
	struct wait wait = { array_item(&doorbells, bpf_get_smp_processor_id()), event->tid,
			     event->time_ns + ANSWER_PATIENCE_NS };

	if (!wait.doorbell)
		return;
	wait.doorbell->answered_tid = 0;
	if (send_event(context, event) && event->wants_hold && wait.doorbell->hook_waits)
		bpf_loop(ANSWER_ROUNDS_MAX, look_for_answer, &wait, 0);
}
