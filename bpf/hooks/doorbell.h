// Hands a task event to the thread that waits for this CPU's events (target/catcher.h).
#pragma once

#include "bpf/target.h"
#include "bpf/task_event.h"

MAP(task_events, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 4, 4, 0);
MAP(doorbells, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct doorbell), BPF_F_MMAPABLE);
// The event of each thread that is to be held, until a catcher has stopped it or given up.
MAP(pending_holds, BPF_MAP_TYPE_HASH, 4, sizeof(struct task_event), 0);

// A hook may have preemption off while it waits.
enum {
	ANSWER_PATIENCE_NS = 2000000,
	ANSWER_ROUNDS_MAX = 1 << 20,
	REMINDERS_MAX = 8,
	TASK_INTERRUPTIBLE = 1,
	TASK_TRACED = 8
};

static __always_inline __u64 user_register(int index)
{
	return kernel_word(bpf_task_pt_regs(bpf_get_current_task_btf()) + 8 * index);
}

// The word of that index among a raw tracepoint's arguments, or else in the perf event's record.
#define HOOK_ARGUMENT(type, context, raw_index, record_index)                                      \
	(settings.hooks_get_records ? *(volatile __typeof__(type) *)&(context)->args[record_index] \
				    : (type)((volatile __u64 *)(context)->args)[raw_index])

static __always_inline struct task_event own_event(enum task_event_kind kind, __u64 ids)
{
	return (struct task_event){ .time_ns = bpf_ktime_get_ns(),
				    .ip = user_register(MACHINE_IP),
				    .pid = ids >> 32,
				    .tid = ids,
				    .kernel_tid = bpf_get_current_pid_tgid(),
				    .kind = kind };
}

static __always_inline bool ring_doorbell(void *context, struct task_event *event)
{
	return !bpf_perf_event_output(context, &task_events, BPF_F_CURRENT_CPU, event,
				      sizeof *event);
}

static __always_inline void forget_hold(__u32 kernel_tid)
{
	if (!bpf_map_delete_elem(&pending_holds, &kernel_tid))
		__sync_fetch_and_add(&control.scope.pending_count, -1);
}

// A thread outside our pid namespace has no id by which we could act on it.
static __always_inline bool send_event(void *context, struct task_event *event)
{
	__u32 kernel_tid = event->kernel_tid;

	if (!control.scope.sends_events || !event->tid)
		return false;
	if (event->wants_hold &&
	    !bpf_map_update_elem(&pending_holds, &kernel_tid, event, BPF_NOEXIST))
		__sync_fetch_and_add(&control.scope.pending_count, 1);
	else
		event->kernel_tid = 0;
	if (ring_doorbell(context, event))
		return true;
	forget_hold(event->kernel_tid);
	__sync_fetch_and_add(&control.scope.lost_events, 1);
	return false;
}

static __always_inline void note_half_stop(bool is_preempted, __u32 state)
{
	__u32 kernel_tid = bpf_get_current_pid_tgid();
	__u32 *slot = &control.scope.half_stopped[kernel_tid % HALF_STOPPED_SLOTS];

	if (is_preempted && (state & TASK_TRACED))
		*slot = kernel_tid;
	else if (*slot == kernel_tid)
		*slot = 0;
}

// A thread may get another CPU before the catcher that it has woken can stop it, and a child
// usually starts on one. Wherever it is about to run, the catcher there comes first.
SEC("raw_tp/sched_switch")
int on_switch(struct bpf_raw_tracepoint_args *context)
{
	struct task_event *event;
	__u32 kernel_tid;

	if (control.scope.held_count)
		note_half_stop((__u8)context->args[0], context->args[3]);
	if (!control.scope.pending_count)
		return 0;
	// One that has gone on and fallen asleep must be left alone, as ptrace would interrupt its
	// call.
	kernel_tid = bpf_get_current_pid_tgid();
	event = bpf_map_lookup_elem(&pending_holds, &kernel_tid);
	if (event && !(__u8)context->args[0] && (context->args[3] & TASK_INTERRUPTIBLE))
		event->wants_hold = false;
	kernel_tid = kernel_word(context->args[2] + settings.offsets.task_tid);
	event = bpf_map_lookup_elem(&pending_holds, &kernel_tid);
	if (event && event->wants_hold && event->reminders < REMINDERS_MAX) {
		event->reminders++;
		ring_doorbell(context, event);
	}
	return 0;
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
