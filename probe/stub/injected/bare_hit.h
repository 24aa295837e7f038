// A short cut for a recording of numbers. The thread is sent only when it changes, and each hit
// puts its few words straight into the chunk. Whatever goes wrong, the machine takes the hit over.
#pragma once

#include "stub/injected/hooks.h"

static __attribute__((noinline)) bool send_thread(__u32 cpu)
{
	struct ring_entry *entry = start_entry(ENTRY_THREAD, sizeof(struct sent_thread));
	struct sent_thread *thread = (void *)(entry + 1);

	if (!entry)
		return false;
	*thread = (struct sent_thread){
		.pid = slot->thread.pid, .tid = slot->thread.tid, .uid = current_uid(), .cpu = cpu
	};
	copy_comm((loose_u64 *)thread->comm);
	if (slot->has_missed_call)
		return false;
	// A signal may end the hit anywhere, so the order matters.
	slot->thread.sent_cpu = 0;
	finish_entry(sizeof *thread);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	slot->thread.sent_cpu = cpu + 1;
	return true;
}

static __always_inline __u64 register_in(const struct frame *frame, __u8 index)
{
	return index < MACHINE_REGISTERS ? frame->registers[index] : 0;
}

static __attribute__((noinline)) bool compute_word(__u64 *word, const struct step *step,
						   const struct frame *frame)
{
	__u64 sum = step_sum(step, register_in(frame, step->a), register_in(frame, step->b));
	__u64 loaded = 0;

	if (step->op == OP_LOAD) {
		slot->scratch.registers[MACHINE_SP] = frame->registers[MACHINE_SP];
		slot->scratch.registers[MACHINE_IP] = frame->registers[MACHINE_IP];
		if (!copy_if_present(&loaded, step_load_size(step), sum))
			return false;
	}
	*word = step_narrow(step, step->op == OP_LOAD ? loaded : sum);
	return true;
}

// Most arguments are in a register.
static __always_inline bool only_copies(const struct step *step)
{
	return step->op == OP_SUM && step->a < MACHINE_REGISTERS && step->b == REGISTER_ZERO &&
	       !step->immediate;
}

static __always_inline bool send_bare_hit(const struct plan_header *plan, struct frame *frame)
{
	const struct step *step = (const void *)(plan + 1), *end = step + plan->step_count;
	__u32 cpu = current_cpu(), size = BARE_HIT_SIZE(plan->step_count);
	struct ring_entry *entry;
	__u64 *word;

	if (unlikely(slot->thread.sent_cpu != cpu + 1) && !send_thread(cpu))
		return false;
	if (unlikely(!(entry = start_entry(ENTRY_BARE_HIT, size))))
		return false;
	entry->schema = plan->schema;
	word = (__u64 *)(entry + 1);
	// entry.c has left room for these two.
	*word++ = frame->registers[MACHINE_SP] = stack_pointer_of(frame);
	*word++ = frame->registers[MACHINE_IP] = site_address_of(frame);
	for (; step < end; step++, word++)
		if (likely(only_copies(step)))
			*word = step_narrow(step, frame->registers[step->a]);
		else if (!compute_word(word, step, frame))
			return false;
	if (unlikely(slot->has_missed_call))
		return false;
	finish_entry(size);
	count_hit(&slot->scratch, plan, OUTCOME_DELIVERED);
	slot->scratch.use_count++;
	return true;
}
