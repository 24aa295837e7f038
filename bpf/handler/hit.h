// A hit from start to end. The attach cookie says which plan to run.
// The including file defines IS_TRACEPOINT.
#pragma once

#include "bpf/handler/deliver.h"
#include "bpf/handler/scope.h"
#include "bpf/handler/search.h"
#include "bpf/handler/steps.h"

static __always_inline struct slot *try_slot(__u32 index)
{
	struct slot *slot = array_item(&slots, index);

	if (!slot || __sync_lock_test_and_set(&slot->is_busy, true))
		return NULL;
	slot->index = index;
	return slot;
}

static long try_spare_slot(__u32 round, __u32 *index)
{
	if (round == settings.slot_count || try_slot(*index))
		return LOOP_DONE;
	*index = (*index ?: settings.slot_count) - 1;
	return LOOP_ON;
}

// The index of the slot that it has claimed, or one past the last. With thousands of threads, most
// slots are held by ones that wait for a CPU, so the search starts where it ended last.
__noinline int claim_spare_slot(void)
{
	struct slot *own = array_item(&slots, bpf_get_smp_processor_id());
	__u32 index;

	if (!own)
		return settings.slot_count;
	index = own->spare;
	if (bpf_loop(settings.slot_count + 1, try_spare_slot, &index, 0) > settings.slot_count)
		return settings.slot_count;
	return own->spare = index;
}

static __always_inline struct slot *claim_slot(void)
{
	__u32 index = bpf_get_smp_processor_id();

	if (!try_slot(index))
		index = claim_spare_slot();
	// Looked up afresh, so that the verifier has one state to go on from.
	barrier_var(index);
	return array_item(&slots, index);
}

static __always_inline void release_slot(struct slot *slot)
{
#ifdef __TARGET_x86_64 // where stores keep their order
	__asm__ volatile("" ::: "memory");
	slot->is_busy = false;
#else
	__sync_lock_test_and_set(&slot->is_busy, false);
#endif
}

static __always_inline void complete_record(const struct work *work, const struct site_header *site,
					    bool has_stack)
{
	struct record *record = work->record;
	struct slot *slot = work->slot;

	record->site = site->site;
	record->rules = 0;
	record->pid = slot->pid;
	if (settings.action == ACTION_STREAM) {
		void *task = bpf_get_current_task_btf();

		record->tid = slot->tid;
		((__u64 *)record->comm)[0] = TASK_MEMBER(__u64, task, settings.offsets.task_comm);
		((__u64 *)record->comm)[1] =
			TASK_MEMBER(__u64, task, settings.offsets.task_comm + 8);
	}
	if (settings.has_key) {
		record->cut_hash = slot->hash[0];
		finish_hash(work, site->layout);
	}
	if (has_stack && IS_TRACEPOINT)
		bpf_probe_read_kernel(slot->registers, MACHINE_REGISTERS * sizeof(__u64),
				      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
	if (has_stack)
		append_stack(slot);
}

static __always_inline void start_pairing(const struct work *work, const struct site_header *site)
{
	struct slot *slot = work->slot;

	slot->now_ns = ((struct record *)work->record)->time_ns;
	slot->stem = site->stem;
	if (!pairs_in_thread())
		return;
	slot->pair[0] = (__u64)site->stem << 32 | slot->tid;
	slot->pair[1] = ~0ULL;
	slot->mark_count = 0;
	slot->place = (struct span_place){ .frame = IS_TRACEPOINT ? 0 : slot->registers[MACHINE_SP],
					   .depth = 1,
					   .open_rules = BY_ANY };
}

static __always_inline __u32 run_plan(struct slot *slot, __u32 first_step, bool is_full)
{
	const bool pairs = is_full && settings.pairs, has_stack = is_full && settings.has_stack;
	const struct site_header *site = array_item(&steps, first_step);
	struct work work;
	bool is_end;
	__u32 fate;

	if (!site || !work_in(&work, slot))
		return FATE_NO_SLOT;
	if (settings.action == ACTION_STREAM || has_stack || pairs)
		((struct record *)work.record)->time_ns = bpf_ktime_get_ns();
	slot->fate = FATE_DELIVERED;
	slot->next_step = first_step + 1;
	if (pairs)
		start_pairing(&work, site);
	start_fields(&work);
	if (site->step_count)
		run_steps(&work);
	fate = slot->fate;
	is_end = pairs && site->role == ROLE_END;
	if (fate == FATE_DELIVERED && is_end)
		fate = settings.pairs_by_key ? close_span_by_key(slot) : close_span_in_thread(slot);
	else if (fate == FATE_DELIVERED)
		complete_record(&work, site, has_stack);
	if (pairs && !is_end && fate != FATE_VALUE_UNKNOWN)
		return open_span(slot);
	if (fate != FATE_DELIVERED)
		return fate;
	if (settings.has_value && slot->is_unknown[REGISTER_RESULT])
		return FATE_VALUE_UNKNOWN;
	return deliver(&work, slot->registers[REGISTER_RESULT], site->result_is_signed);
}

// The verifier takes time even over code that the settings rule out. Without `is_full`, that for
// spans and stacks is left out of the program.
static __always_inline int handle(__u64 *context, bool is_full)
{
	__u64 cookie = bpf_get_attach_cookie(context), ids = current_pid_and_tid(), fate;
	struct slot *slot;

	if (!is_in_scope(cookie, ids >> 32))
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
		fate = run_plan(slot, cookie, is_full);
		barrier_var(fate);
		if (fate < FATE_COUNT)
			slot->fates[fate]++;
		slot->hits++;
	}
	if (slot)
		release_slot(slot);
	return 0;
}
