// Sends the stack at which a thread falls asleep inside a span, and then who has woken it.
#pragma once

#include "bpf/hooks/interrupts.h"
#include "bpf/stack_pieces.h"
#include "bpf/target.h"
#include "bpf/thread_clock.h"

// The kernel's own constant.
enum { PF_KTHREAD = 0x00200000 };

// One for each CPU, as interrupts are off during a switch. The verifier wants a page to spare.
MAP(sleep_records, BPF_MAP_TYPE_ARRAY, 4, sizeof(struct sleep_record) + STACK_PAGE, 0);

static long copy_next_page(__u32 page, struct sleep_record **record)
{
	struct record_stack *stack = &(*record)->stack;
	__u64 size = record_stack_next_piece(stack);

	(void)page;
	if (!size ||
	    bpf_probe_read_user((*record)->bytes + at_most(stack->size, STACK_BYTES_MAX),
				at_most(size, STACK_PAGE), (void *)record_stack_end(stack)))
		return LOOP_DONE;
	stack->size += size;
	return LOOP_ON;
}

// The thread that leaves the CPU is still the current one.
static __always_inline void send_sleep(struct thread_clock *clock)
{
	struct sleep_record *record = array_item(&sleep_records, bpf_get_smp_processor_id());

	clock->wakeup.sleeper.asleep_ns = clock->off_cpu.since_ns;
	if (!record || !ring_is_below(2))
		return;
	record->sleeper = clock->wakeup.sleeper;
	bpf_probe_read_kernel(record->stack.registers, sizeof record->stack.registers,
			      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
	record->stack.size = 0;
	bpf_loop(STACK_PIECES_MAX, copy_next_page, &(struct sleep_record *){ record }, 0);
	send_of_sleeper(&record->sleeper, SCHEMA_SLEEP,
			__builtin_offsetof(struct sleep_record, bytes) +
				at_most(record->stack.size, STACK_BYTES_MAX));
}

static __always_inline void send_exit(struct thread_clock *clock)
{
	if (wants_sleeps() && clock->wakeup.sleeper.asleep_ns && !control.is_stopped)
		send_of_sleeper(&clock->wakeup.sleeper, SCHEMA_SLEEPER_EXIT,
				sizeof clock->wakeup.sleeper);
}

static __always_inline void copy_name(char name[COMM_SIZE], __u64 address)
{
	bpf_probe_read_kernel_str(name, COMM_SIZE, (void *)address);
}

static __always_inline void describe_current_task(struct waker *waker)
{
	__u64 task = bpf_get_current_task(), ids;

	if (kernel_word(task + settings.offsets.task_flags) & PF_KTHREAD) {
		waker->kind = WAKER_KERNEL;
		// An idle CPU's task has the pid 0.
		if (bpf_get_current_pid_tgid())
			copy_name(waker->name, task + settings.offsets.task_comm);
		return;
	}
	ids = current_pid_and_tid();
	waker->kind = WAKER_PROCESS;
	waker->pid = ids >> 32;
	waker->tid = ids;
	copy_name(waker->name,
		  kernel_word(task + settings.offsets.task_leader) + settings.offsets.task_comm);
	copy_name(waker->thread_name, task + settings.offsets.task_comm);
}

// Unlike sched_wakeup, this always fires in the waker. It may do so before the sleeper has left its
// CPU.
SEC("raw_tp/sched_waking")
int on_waking(struct bpf_raw_tracepoint_args *context)
{
	__u64 task = context->args[0];
	struct thread_clock *clock = bpf_map_lookup_elem(&thread_clocks, &task);
	const struct interrupts *own;
	struct waker *waker;

	if (!clock || !is_inside_span(clock) || !(own = own_interrupts()))
		return 0;
	waker = &clock->wakeup.waker;
	*waker = (struct waker){ .kind = (__u8)own->kinds };
	if (!own->kinds)
		describe_current_task(waker);
	else if (waker->kind == WAKER_DEVICE)
		copy_name(waker->name, kernel_word(own->action + settings.offsets.irq_action_name));
	return 0;
}
