// A hit from start to end. The attach cookie says which plans to run.
// The including file defines IS_TRACEPOINT.
#pragma once

#include "bpf/handler/deliver.h"
#include "bpf/handler/scope.h"
#include "bpf/handler/search.h"
#include "bpf/handler/steps.h"

static __always_inline struct scratch *try_scratch(__u32 index)
{
	struct scratch *scratch = array_item(&scratches, index);

	if (!scratch || __sync_lock_test_and_set(&scratch->is_busy, true))
		return NULL;
	scratch->index = index;
	return scratch;
}

static long try_spare_scratch(__u32 round, __u32 *index)
{
	if (round == settings.scratch_count || try_scratch(*index))
		return LOOP_DONE;
	*index = (*index ?: settings.scratch_count) - 1;
	return LOOP_ON;
}

// The index of the scratch that it has claimed, or one past the last. With thousands of threads,
// most scratches are held by ones that wait for a CPU, so the search starts where it ended last.
__noinline int claim_spare_scratch(void)
{
	struct scratch *own = array_item(&scratches, bpf_get_smp_processor_id());
	__u32 index;

	if (!own)
		return settings.scratch_count;
	index = own->spare;
	if (bpf_loop(settings.scratch_count + 1, try_spare_scratch, &index, 0) >
	    settings.scratch_count)
		return settings.scratch_count;
	return own->spare = index;
}

static __always_inline struct scratch *claim_scratch(void)
{
	__u32 index = bpf_get_smp_processor_id();

	if (!try_scratch(index))
		index = claim_spare_scratch();
	// Looked up afresh, so that the verifier has one state to go on from.
	barrier_var(index);
	return array_item(&scratches, index);
}

static __always_inline void release_scratch(struct scratch *scratch)
{
#ifdef __TARGET_x86_64 // where stores keep their order
	__asm__ volatile("" ::: "memory");
	scratch->is_busy = false;
#else
	__sync_lock_test_and_set(&scratch->is_busy, false);
#endif
}

static __always_inline void complete_record(const struct work *work, const struct plan_header *plan,
					    bool has_stack)
{
	struct record *record = work->record;
	struct scratch *scratch = work->scratch;

	record->schema = plan->schema;
	record->rules = 0;
	record->pid = scratch->pid;
	if (plan_needs(scratch, FEATURE_STREAM)) {
		void *task = bpf_get_current_task_btf();

		record->tid = scratch->tid;
		((__u64 *)record->comm)[0] = TASK_MEMBER(__u64, task, settings.offsets.task_comm);
		((__u64 *)record->comm)[1] =
			TASK_MEMBER(__u64, task, settings.offsets.task_comm + 8);
	}
	if (plan_needs(scratch, FEATURE_KEY)) {
		record->cut_hash = scratch->hash[0];
		finish_hash(work, plan->layout);
	}
	if (has_stack && IS_TRACEPOINT)
		bpf_probe_read_kernel(scratch->registers, MACHINE_REGISTERS * sizeof(__u64),
				      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
	if (has_stack)
		append_stack(scratch);
}

static __always_inline void start_pairing(const struct work *work, const struct plan_header *plan)
{
	struct scratch *scratch = work->scratch;

	scratch->now_ns = ((struct record *)work->record)->time_ns;
	scratch->stem = plan->stem;
	if (!plan_needs(scratch, FEATURE_PAIR_IN_THREAD))
		return;
	scratch->pair[0] = (__u64)plan->stem << 32 | scratch->tid;
	scratch->pair[1] = ~0ULL;
	scratch->mark_count = 0;
	scratch->place =
		(struct span_place){ .frame = IS_TRACEPOINT ? 0 : scratch->registers[MACHINE_SP],
				     .depth = 1,
				     .open_rules = BY_ANY };
}

// The verifier takes time even over code that the settings rule out, so a run loads the smallest
// of these that serves it.
enum handler_kind {
	HANDLER_PLAIN,	// for one question, without spans and stacks
	HANDLER_SINGLE, // for any one question
	HANDLER_MANY,
};

static __always_inline void begin_plan(const struct work *work, const struct plan_header *plan,
				       enum handler_kind kind)
{
	struct scratch *scratch = work->scratch;

	if (kind == HANDLER_MANY) {
		scratch->question = plan->question;
		scratch->features = plan->features;
	}
	if (IS_TRACEPOINT) // a stack takes this register's place
		scratch->registers[0] = scratch->tracepoint_record;
	if (plan_needs(scratch, FEATURE_STREAM | FEATURE_STACK | FEATURE_PAIR))
		((struct record *)work->record)->time_ns = bpf_ktime_get_ns();
	scratch->outcome = OUTCOME_DELIVERED;
	scratch->next_step = scratch->plan_index + 1;
	if (kind != HANDLER_PLAIN && plan_needs(scratch, FEATURE_PAIR))
		start_pairing(work, plan);
	start_fields(work);
}

// Takes the record that the steps have made to where it belongs. Returns an enum outcome.
static __always_inline __u32 finish_plan(const struct work *work, const struct plan_header *plan,
					 enum handler_kind kind)
{
	struct scratch *scratch = work->scratch;
	const bool pairs = kind != HANDLER_PLAIN && plan_needs(scratch, FEATURE_PAIR);
	const bool is_end = pairs && plan->role == ROLE_END;
	__u32 outcome = scratch->outcome;

	if (outcome == OUTCOME_DELIVERED && is_end)
		outcome = plan_needs(scratch, FEATURE_PAIR_BY_KEY) ? close_span_by_key(scratch)
								   : close_span_in_thread(scratch);
	else if (outcome == OUTCOME_DELIVERED)
		complete_record(work, plan,
				kind != HANDLER_PLAIN && plan_needs(scratch, FEATURE_STACK));
	if (pairs && !is_end && outcome != OUTCOME_VALUE_UNKNOWN)
		return open_span(scratch);
	if (outcome != OUTCOME_DELIVERED)
		return outcome;
	if (plan_needs(scratch, FEATURE_VALUE) && scratch->is_unknown[REGISTER_RESULT])
		return OUTCOME_VALUE_UNKNOWN;
	return deliver(work, scratch->registers[REGISTER_RESULT], plan->value_is_signed);
}

static __always_inline void count_hit(const struct scratch *scratch, __u64 outcome)
{
	struct counters *counted = counters_of(scratch);

	if (!counted)
		return;
	counted->outcomes[at_most(outcome, OUTCOME_COUNT - 1)]++;
	counted->hits++;
}

static __always_inline void run_only_plan(struct scratch *scratch, enum handler_kind kind)
{
	const struct plan_header *plan = array_item(&steps, scratch->plan_index);
	struct work work;

	if (!plan || !work_in(&work, scratch))
		return;
	begin_plan(&work, plan, kind);
	if (plan->step_count)
		run_steps(&work);
	count_hit(scratch, finish_plan(&work, plan, kind));
}

static __always_inline bool is_at_limit(const struct plan_header *plan)
{
	const struct question_control *question =
		&control.questions[plan->question % QUESTIONS_MAX];

	return any_question_needs(FEATURE_LIMIT) && question->limit &&
	       question->limited_count >= question->limit;
}

// One loop goes over both the plans and their steps, as Linux 6.1 allows only eight calls deep.
// Between two plans, next_step is 0.
static long advance_plans(__u32 round, struct scratch **place)
{
	struct scratch *scratch = *place;
	const struct plan_header *plan = array_item(&steps, scratch->plan_index);
	struct work work;

	(void)round;
	if (!plan || !work_in(&work, scratch))
		return LOOP_DONE;
	if (scratch->next_step || !is_at_limit(plan)) {
		if (!scratch->next_step)
			begin_plan(&work, plan, HANDLER_MANY);
		if (plan->step_count && finish_round(scratch, run_some_steps(scratch)) == LOOP_ON)
			return LOOP_ON;
		count_hit(scratch, finish_plan(&work, plan, HANDLER_MANY));
	}
	scratch->next_step = 0;
	scratch->plan_index += 1 + plan->step_count;
	return plan->has_next ? LOOP_ON : LOOP_DONE;
}

static long count_plan_without_scratch(__u32 round, __u32 *plan_index)
{
	const struct plan_header *plan = array_item(&steps, *plan_index);

	(void)round;
	if (!plan)
		return LOOP_DONE;
	if (!is_at_limit(plan))
		__sync_fetch_and_add(
			&control.questions[plan->question % QUESTIONS_MAX].hits_without_scratch, 1);
	*plan_index += 1 + plan->step_count;
	return plan->has_next ? LOOP_ON : LOOP_DONE;
}

static __always_inline void count_without_scratch(__u32 plan_index, enum handler_kind kind)
{
	if (kind == HANDLER_MANY)
		bpf_loop(QUESTIONS_MAX, count_plan_without_scratch, &plan_index, 0);
	else
		__sync_fetch_and_add(&control.questions[0].hits_without_scratch, 1);
}

static __always_inline int handle(__u64 *context, enum handler_kind kind)
{
	__u64 cookie = bpf_get_attach_cookie(context), ids = current_pid_and_tid();
	struct scratch *scratch;

	if (!is_in_scope(cookie, ids >> 32))
		return 0;
	scratch = claim_scratch();
	// User space stops us and then waits for the scratches, so this test follows the claim.
	if (!*(volatile __u32 *)&control.is_stopped) {
		if (!scratch) {
			count_without_scratch(cookie, kind);
			return 0;
		}
		scratch->pid = ids >> 32;
		scratch->tid = ids;
		scratch->plan_index = cookie;
		if (IS_TRACEPOINT) {
			scratch->tracepoint_record = (__u64)context;
		} else {
#pragma unroll
			for (int i = 0; i < MACHINE_REGISTERS; i++)
				scratch->registers[i] = ((volatile __u64 *)context)[i];
		}
		if (kind == HANDLER_MANY)
			bpf_loop(QUESTIONS_MAX * PLAN_STEPS_MAX, advance_plans,
				 &(struct scratch *){ scratch }, 0);
		else
			run_only_plan(scratch, kind);
		scratch->use_count++;
	}
	if (scratch)
		release_scratch(scratch);
	return 0;
}
