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

static __attribute__((noinline)) bool load_word(__u64 *word, const struct step *step, __u64 address)
{
	*word = 0;
	return copy_if_present(word, step_load_size(step), address);
}

static __always_inline __u64 register_in(const struct frame *frame, __u8 index)
{
	return index < MACHINE_REGISTERS ? frame->registers[index] : 0;
}

static __always_inline bool send_bare_hit(const struct plan_header *plan, const struct frame *frame)
{
	struct scratch *scratch = &slot->scratch;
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
	*word++ = scratch->registers[MACHINE_SP] = frame->registers[MACHINE_SP];
	*word++ = scratch->registers[MACHINE_IP] = frame->registers[MACHINE_IP];
	for (; step < end; step++, word++) {
		*word = step_sum(step, register_in(frame, step->a), register_in(frame, step->b));
		if (step->op == OP_LOAD && !load_word(word, step, *word))
			return false;
		*word = step_narrow(step, *word);
	}
	if (unlikely(slot->has_missed_call))
		return false;
	finish_entry(size);
	count_hit(scratch, plan, OUTCOME_DELIVERED);
	scratch->use_count++;
	return true;
}
