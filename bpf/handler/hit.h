// A hit from start to end. The attach cookie says which plan to run.
// The including file defines IS_TRACEPOINT.
#pragma once

#include "bpf/handler/scope.h"
#include "bpf/handler/spans.h"
#include "bpf/handler/steps.h"
#include "bpf/handler/tree.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

static __always_inline struct slot *try_slot(__u32 index)
{
	struct slot *slot = array_item(&slots, index);

	return slot && !__sync_lock_test_and_set(&slot->is_busy, true) ? slot : NULL;
}

static long try_spare_slot(__u32 round, __u32 *index)
{
	*index = settings.slot_count - 1 - round;
	if (try_slot(*index))
		return LOOP_DONE;
	*index = settings.slot_count;
	return LOOP_ON;
}

static __always_inline struct slot *claim_slot(void)
{
	__u32 index = bpf_get_smp_processor_id();
	struct slot *slot = try_slot(index);

	if (slot)
		return slot;
	bpf_loop(settings.slot_count, try_spare_slot, &index, 0);
	return array_item(&slots, index);
}

static __always_inline enum fate finish_hit(struct work *work, const struct site_header *site)
{
	struct record *record = work->record;
	struct slot *slot = work->slot;

	if (settings.pairs && slot->fate == FATE_VALUE_UNKNOWN)
		return slot->fate;
	if (settings.pairs && site->role == ROLE_END)
		return slot->fate == FATE_DELIVERED ? close_span(slot, record->time_ns)
						    : slot->fate;
	if (slot->fate == FATE_DELIVERED) {
		record->site = site->site;
		if (settings.action == ACTION_STREAM) {
			record->pid = slot->pid;
			record->tid = slot->tid;
			bpf_get_current_comm(record->comm, sizeof record->comm);
		}
		if (settings.has_key)
			finish_hash(work, site->layout);
		if (settings.has_stack && IS_TRACEPOINT)
			bpf_probe_read_kernel(slot->registers, MACHINE_REGISTERS * sizeof(__u64),
					      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
		if (settings.has_stack)
			append_stack(slot);
	}
	if (settings.pairs)
		return open_span(slot);
	if (slot->fate != FATE_DELIVERED)
		return slot->fate;
	if (settings.has_value && slot->is_unknown[REGISTER_RESULT])
		return FATE_VALUE_UNKNOWN;
	return deliver(slot, slot->registers[REGISTER_RESULT], site->result_is_signed);
}

__noinline int run_plan(struct slot *slot, __u32 first_step)
{
	const struct site_header *site = array_item(&steps, first_step);
	struct work work;

	if (!site || !work_in(&work, slot))
		return FATE_NO_SLOT;
	if (settings.action == ACTION_STREAM || settings.pairs)
		((struct record *)work.record)->time_ns = bpf_ktime_get_ns();
	slot->fate = FATE_DELIVERED;
	slot->next_step = first_step + 1;
	slot->pair[0] = slot->tid;
	slot->pair[1] = ~0ULL;
	start_fields(&work);
	if (site->step_count)
		bpf_loop(SITE_STEPS_MAX, run_step, &work, 0);
	return finish_hit(&work, site);
}

static __always_inline int handle(__u64 *context)
{
	__u64 cookie = bpf_get_attach_cookie(context), ids = current_pid_and_tid(), fate;
	struct slot *slot;

	if (cookie >> 32 ? cookie >> 32 != ids >> 32 : !is_in_scope(ids >> 32))
		return 0;
	slot = claim_slot();
	// User space stops us and then waits for the slots, so this test follows the claim.
	if (!*(volatile __u32 *)&control.is_stopped) {
		if (!slot) {
			__sync_fetch_and_add(&control.hits_without_slot, 1);
			return 0;
		}
		slot->pid = ids >> 32;
		slot->tid = ids;
		if (IS_TRACEPOINT) {
			slot->registers[0] = (__u64)context;
		} else {
#pragma unroll
			for (int i = 0; i < MACHINE_REGISTERS; i++)
				slot->registers[i] = ((volatile __u64 *)context)[i];
		}
		fate = (__u32)run_plan(slot, cookie);
		OPAQUE(fate);
		if (fate < FATE_COUNT)
			slot->fates[fate]++;
		slot->runs++;
	}
	if (slot)
		__sync_lock_test_and_set(&slot->is_busy, false);
	return 0;
}
