// Knows which interrupt each CPU is serving. The task that an interrupt has landed on has nothing
// to do with what the interrupt does.
//
// The kernel keeps this in its preempt count, but that has no fixed place or layout, and does not
// tell a timer from a device.
#pragma once

#include "bpf/base.h"
#include "bpf/sleep_record.h"

// The kernel's own constants.
enum { TIMER_SOFTIRQ = 1, NET_TX_SOFTIRQ, NET_RX_SOFTIRQ, BLOCK_SOFTIRQ, IRQ_POLL_SOFTIRQ };

struct interrupts {
	__u64 kinds;  // an enum waker_kind in each byte, from the innermost interrupt; 0 in a task
	__u64 action; // the struct irqaction of the last device
};

MAP(interrupts, BPF_MAP_TYPE_PERCPU_ARRAY, 4, sizeof(struct interrupts), 0);

static __always_inline struct interrupts *own_interrupts(void)
{
	return array_item(&interrupts, 0);
}

// An interrupt that comes in between leaves `kinds` as it has found it.
static __always_inline int enter_interrupt(enum waker_kind kind, __u64 action)
{
	struct interrupts *own = own_interrupts();

	if (!own)
		return 0;
	own->kinds = own->kinds << 8 | kind;
	if (kind == WAKER_DEVICE)
		own->action = action;
	return 0;
}

static __always_inline int leave_interrupt(void)
{
	struct interrupts *own = own_interrupts();

	if (own)
		own->kinds >>= 8;
	return 0;
}

// No task is switched within an interrupt, so this makes up for any exit that was missed.
static __always_inline void forget_interrupts(void)
{
	struct interrupts *own = own_interrupts();

	if (own)
		own->kinds = 0;
}

static __always_inline enum waker_kind kind_of_softirq(__u32 vector)
{
	if (vector == TIMER_SOFTIRQ)
		return WAKER_TIMER;
	if (vector == NET_TX_SOFTIRQ || vector == NET_RX_SOFTIRQ)
		return WAKER_NETWORK;
	return vector == BLOCK_SOFTIRQ || vector == IRQ_POLL_SOFTIRQ ? WAKER_BLOCK : WAKER_KERNEL;
}

// Each tracepoint has its own program, as the kernel skips one that would interrupt itself.
#define INTERRUPT(name, kind, action)                                  \
	SEC("raw_tp/" #name "_exit")                                   \
	int on_##name##_exit(void)                                     \
	{                                                              \
		return leave_interrupt();                              \
	}                                                              \
	SEC("raw_tp/" #name "_entry")                                  \
	int on_##name##_entry(struct bpf_raw_tracepoint_args *context) \
	{                                                              \
		(void)context;                                         \
		return enter_interrupt(kind, action);                  \
	}

INTERRUPT(irq_handler, WAKER_DEVICE, context->args[1])
INTERRUPT(softirq, kind_of_softirq(context->args[0]), 0)
INTERRUPT(hrtimer_expire, WAKER_TIMER, 0)
#ifdef __TARGET_x86_64 // on arm64, interrupts from other CPUs have handlers as devices do
INTERRUPT(irq_work, WAKER_KERNEL, 0)
INTERRUPT(call_function, WAKER_KERNEL, 0)
INTERRUPT(call_function_single, WAKER_KERNEL, 0)
#endif
