// A hit in the traced process, from start to end.
#pragma once

#include "stub/injected/bare_hit.h"
#include "stub/injected/signals.h"

enum { HITS_AWAY_FROM_HOME = 1024 };

static __always_inline __u16 *home_of(__u64 fs_base, const struct frame *frame)
{
	__u64 thread = fs_base ?: (__u64)frame >> 16;

	return &window.homes[thread * 0x9e3779b97f4a7c15 >> (64 - HOME_BITS)];
}

// A signal handler that leaves by longjmp leaves its slot busy. No two running hits have their
// frames in one place, so a later hit that has its frame there takes the slot over.
static __always_inline bool try_slot(__u32 index, const struct frame *frame)
{
	__u64 holder;

	slot = &window.slots[index % SLOTS_MAX];
	holder = __sync_val_compare_and_swap(&slot->scratch.is_busy, 0, (__u64)frame);
	if (likely(!holder))
		return true;
	if (holder != (__u64)frame)
		return false;
	slot->position = slot->scratch.has_cut_key = 0;
	slot->scratch.use_count++;
	if (any_question_needs(STUB_SPAN_FEATURES))
		notice_interruption(slot);
	slot->unguarded_thread = 0;
	return true;
}

static __attribute__((noinline)) bool claim_other_slot(__u16 *home, const struct frame *frame)
{
	if (any_question_needs(STUB_SPAN_FEATURES))
		notice_interruption(slot);
	for (__u32 index = 0; index < settings.scratch_count && index < SLOTS_MAX; index++) {
		__u64 holder = READ_ONCE(window.slots[index].scratch.is_busy);

		if (holder && holder != (__u64)frame)
			continue;
		for (__u32 last; (last = READ_ONCE(window.last_slot)) < index;)
			__sync_val_compare_and_swap(&window.last_slot, last, index);
		if (try_slot(index, frame)) {
			*home = index;
			return true;
		}
	}
	return false;
}

static __attribute__((noinline)) void count_without_slot(__u32 plan_index)
{
	for (__u32 i = 0; i < QUESTIONS_MAX; i++) {
		const struct plan_header *plan = step_at(plan_index);

		if (!is_at_limit(plan))
			__sync_fetch_and_add(&control.questions[plan->question % QUESTIONS_MAX]
						      .hits_without_scratch,
					     1);
		if (!(plan->flags & PLAN_HAS_NEXT))
			break;
		plan_index += 1 + plan->step_count;
	}
}

static __always_inline bool site_has_spans(__u32 plan_index)
{
	const struct plan_header *plan = step_at(plan_index);

	while (!plan_has_spans(plan) && (plan->flags & PLAN_HAS_NEXT))
		plan = step_at(plan_index += 1 + plan->step_count);
	return plan_has_spans(plan);
}

static __always_inline void take_registers(struct scratch *scratch, const struct frame *frame)
{
	enum { PUSHED_REGISTERS = 15, FLAGS = 18 };

	UNROLL
	for (int i = 0; i < PUSHED_REGISTERS; i++)
		scratch->registers[i] = frame->registers[i];
	scratch->registers[FLAGS] = frame->registers[FLAGS];
	scratch->registers[MACHINE_IP] = site_address_of(frame);
	scratch->registers[MACHINE_SP] = stack_pointer_of(frame);
}

static __attribute__((noinline)) void run_site(__u32 first_step)
{
	run_plans(&slot->scratch, first_step);
}

static __attribute__((noinline)) void find_known_row(struct known_row *known, __u32 first_step,
						     __u32 interval)
{
	struct row *row;

	known->offset = 0;
	run_site(first_step);
	row = find_front_row(&slot->scratch, 0, interval % 2);
	if (!row || !row->is_announced)
		return;
	known->first_step = first_step;
	known->interval = interval;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	known->offset = (__u64)&row->count - (__u64)&window;
}

static __always_inline bool is_plain_count(const struct plan_header *plan)
{
	return !(POSSIBLE_FEATURES & FEATURE_STREAM) && !plan->step_count &&
	       !any_question_needs(FEATURE_LIMIT | FEATURE_VALUE);
}

// In a plain count, each hit of a site goes to the same row. So the machine runs only for the first
// hit of an interval, and shows which row that is.
static __always_inline void count_in_known_row(struct scratch *scratch, __u32 first_step)
{
	struct known_row *known = &slot->rows[first_step % KNOWN_ROWS];
	__u32 interval = settings.swaps_tables ? READ_ONCE(control.interval) : 0;

	if (likely(known->offset && known->first_step == first_step &&
		   known->interval == interval)) {
		++*(__u64 *)in_window(known->offset);
		__atomic_signal_fence(__ATOMIC_SEQ_CST);
		count_hit(scratch, step_at(first_step), OUTCOME_DELIVERED);
		scratch->use_count++;
	} else {
		find_known_row(known, first_step, interval);
	}
}

static __always_inline void run_in_slot(struct frame *frame, __u64 fs_base)
{
	struct scratch *scratch = &slot->scratch;
	__u32 first_step = site_of(frame)->first_step;
	const struct plan_header *plan = step_at(first_step);
	bool is_stream = !(POSSIBLE_FEATURES & FEATURE_KEY);

	if (is_stream || window.needs_permits) {
		slot->now = read_now(IS_SHARED ? window.is_timed : is_stream);
		follow_thread(fs_base);
	}
	if (is_stream || window.needs_ids) {
		const struct known_thread *thread = thread_with_ids();

		if (unlikely(slot->has_missed_call)) {
			count_without_slot(first_step);
			return;
		}
		if (unlikely(!thread->is_own_process) && !private_page.counts_children)
			return;
		if (is_stream && (plan->flags & PLAN_IS_BARE) && likely(send_bare_hit(plan, frame)))
			return;
		scratch->pid = thread->pid;
		scratch->tid = thread->tid;
	}
	if (is_plain_count(plan)) {
		count_in_known_row(scratch, first_step);
		return;
	}
	take_registers(scratch, frame);
	if (is_stream)
		run_plans(scratch, first_step);
	else
		run_site(first_step);
}

static __always_inline void run_hit(struct frame *frame)
{
	const struct stub_site *site = site_of(frame);
	__u64 fs_base = quick_fs_base(), signals = 0;
	__u16 *home = home_of(fs_base, frame);
	bool has_spans, has_blocked;

	if (unlikely(!try_slot(*home, frame)) && !claim_other_slot(home, frame)) {
		if (site->run_tag == window.run_tag)
			count_without_slot(site->first_step);
		return;
	}
	// The tracer stops us and then waits for the slots, so this test follows the claim. A later
	// run may have put its own window here since, in which the slot is not ours.
	if (unlikely(READ_ONCE(control.is_stopped) || site->run_tag != READ_ONCE(window.run_tag))) {
		__sync_val_compare_and_swap(&slot->scratch.is_busy, (__u64)frame, 0);
		return;
	}
	if (unlikely(READ_ONCE(window.is_withdrawn))) {
		count_without_slot(site->first_step);
		__atomic_store_n(&slot->scratch.is_busy, 0, __ATOMIC_RELEASE);
		return;
	}
	if (unlikely(!slot->position)) {
		slot->scratch.index = slot - window.slots;
		slot->scratch.pid = private_page.pid;
		rewind_ring();
	}
	// Only the first slots have front rows, so a thread goes back to them when it can.
	if (unlikely(slot->scratch.index >= settings.front_count) &&
	    !(slot->scratch.use_count % HITS_AWAY_FROM_HOME))
		*home = 0;
	has_spans = any_question_needs(STUB_SPAN_FEATURES) && site_has_spans(site->first_step);
	has_blocked = has_spans && guard_spans(fs_base, &signals);
	// A handler must find this slot first, to notice what it has interrupted.
	if (has_spans && READ_ONCE(*home) != slot->scratch.index)
		*home = slot->scratch.index;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	run_in_slot(frame, fs_base);
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	if (has_spans)
		slot->unguarded_thread = 0;
	if (has_blocked)
		restore_signals(&signals);
	__atomic_store_n(&slot->scratch.is_busy, 0, __ATOMIC_RELEASE);
}
