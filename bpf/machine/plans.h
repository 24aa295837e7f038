// The step machine's entry: runs the plans of a site for one hit. hooks.h says what the including
// file must provide.
#pragma once

#include "bpf/machine/call_depth.h"
#include "bpf/machine/deliver.h"
#include "bpf/machine/inside.h"
#include "bpf/machine/search.h"
#include "bpf/machine/single.h"
#include "bpf/machine/stack.h"
#include "bpf/machine/steps.h"
#include "bpf/machine/tail_calls.h"
#include "bpf/machine/thread_state.h"
#include "bpf/machine/unwinding.h"

static __always_inline void complete_section(const struct work *work,
					     const struct plan_header *plan)
{
	struct record *record = work->record;
	struct scratch *scratch = work->scratch;

	record->schema = plan->schema;
	record->rules = 0;
	record->pid = scratch->pid;
	if (plan_needs(scratch, FEATURE_STREAM | FEATURE_SLEEPS))
		record->tid = scratch->tid;
	if (plan_needs(scratch, FEATURE_STREAM))
		copy_comm((loose_u64 *)record->comm);
	if (plan_needs(scratch, FEATURE_KEY)) {
		record->cut_hash = scratch->hash[0];
		finish_hash(work, plan->layout);
	}
}

static __always_inline void start_pairing(const struct work *work, const struct plan_header *plan)
{
	struct scratch *scratch = work->scratch;

	scratch->pairing.stem =
		plan_needs(scratch, FEATURE_IS_CONTEXT) ? STEM_OF_CONTEXT : plan->stem;
	if (!plan_needs(scratch, FEATURE_PAIR_IN_THREAD))
		return;
	scratch->pairing.key = *THREAD_KEY(scratch, scratch->pairing.stem);
	scratch->pairing.mark_count = scratch->pairing.search.candidate_count = 0;
	scratch->pairing.last_outcome = OUTCOME_COUNT;
	scratch->pairing.place =
		(struct span_place){ .frame = scratch->registers[MACHINE_SP],
				     .site = scratch->registers[MACHINE_SP]
						     ? scratch->registers[MACHINE_IP]
						     : scratch->plan_index,
				     .depth = 1,
				     .open_rules = BY_ANY };
	if (follows_habit(scratch) && (plan->flags & PLAN_NESTS_IN_FRAME) &&
	    *habit_of(scratch) != HABIT_NESTS)
		*habit_of(scratch) = HABIT_NESTS;
}

static __always_inline void begin_plan(const struct work *work, const struct plan_header *plan)
{
	struct scratch *scratch = work->scratch;

	if (IS_SHARED) {
		scratch->question = plan->question;
		scratch->features = plan->features;
	}
	if (plan_needs(scratch, FEATURE_STREAM | FEATURE_STACK | FEATURE_SYMBOLS | FEATURE_PAIR)) {
		// All questions give a hit the same time.
		if (!IS_SHARED || !scratch->time_ns)
			scratch->time_ns = clock_ns();
		((struct record *)work->record)->time_ns = scratch->time_ns;
	}
	scratch->outcome = OUTCOME_DELIVERED;
	scratch->next_step =
		is_resuming(scratch) ? scratch->resumed.next_step : scratch->plan_index + 1;
	if (any_question_needs(FEATURE_CALLS))
		scratch->call = (struct function_call){ .owner = scratch->tid,
							.owner_start = scratch->thread_start };
	if (plan_needs(scratch, FEATURE_PAIR))
		start_pairing(work, plan);
	if (plan_needs(scratch, FEATURE_EXTRAS))
		scratch->signed_extras = scratch->is_extra_unknown = 0;
	start_fields(work);
}

// With OUTCOME_DELIVERED, the record is the span's.
static __always_inline __u32 close_span(struct scratch *scratch)
{
	__u32 outcome;

	if (!plan_needs(scratch, FEATURE_PAIR_IN_THREAD))
		return close_span_by_key(scratch);
	outcome = plan_needs(scratch, FEATURE_SINGLE_SPAN) ? close_single_span(scratch)
							   : close_span_in_thread(scratch);
	if (!may_have_totals(scratch) || scratch->pairing.last_outcome == OUTCOME_COUNT)
		return outcome;
	if (pairs_by_frame(scratch) && scratch->pairing.span.nesting.depth)
		pop_call(scratch);
	leave_span(scratch, scratch->pairing.last_outcome == OUTCOME_DELIVERED);
	return outcome;
}

// The hits that only keep track of spans, and make no record.
SUBPROGRAM int keep_track(struct scratch *scratch, __u32 role, __u32 part)
{
	if (!any_question_needs(FEATURE_SHARED_SITES) || !scratch)
		return OUTCOME_NO_SCRATCH;
	if (any_question_needs(FEATURE_CALLS) && role == ROLE_UNWIND)
		leave_unwound_calls(scratch);
	if (plan_needs(scratch, FEATURE_IS_PART))
		note_part(scratch, part, role);
	else if (plan_needs(scratch, FEATURE_INNER_PROBE) && role == ROLE_INNER)
		return note_inner_probe(scratch);
	else if (role == ROLE_END)
		close_context(scratch);
	else if (role != ROLE_UNWIND)
		cancel_span(scratch);
	return OUTCOME_FILTERED;
}

// Takes the record that the steps have made to where it belongs. Returns an enum outcome.
static __always_inline __u32 finish_plan(const struct work *work, const struct plan_header *plan)
{
	struct scratch *scratch = work->scratch;
	const bool pairs = plan_needs(scratch, FEATURE_PAIR);
	const bool is_end = pairs && plan->role == ROLE_END;
	__u32 outcome = scratch->outcome;

	if (plan_needs(scratch, FEATURE_SHARED_SITES) &&
	    (plan_needs(scratch, FEATURE_IS_PART) || plan->role > ROLE_END ||
	     (is_end && plan_needs(scratch, FEATURE_IS_CONTEXT))))
		return keep_track(scratch, plan->role, plan->part);
	if (outcome == OUTCOME_DELIVERED && (!is_end || plan_needs(scratch, FEATURE_END_SECTION)))
		complete_section(work, plan);
	if (outcome == OUTCOME_DELIVERED && is_end) {
		if (plan_needs(scratch, FEATURE_END_SECTION))
			remember_end(work, plan);
		outcome = close_span(scratch);
	} else if (outcome == OUTCOME_DELIVERED) {
		if (plan_needs(scratch, FEATURE_RECORD) && !append_thread_state(work))
			return OUTCOME_SPAN_DROPPED;
		if (plan_needs(scratch, FEATURE_STACK))
			append_stack(scratch);
		if (plan_needs(scratch, FEATURE_IN_CONTEXT))
			outcome = scratch->outcome = append_context(scratch);
	}
	if (pairs && !is_end && outcome != OUTCOME_VALUE_UNKNOWN) {
		if (pairs_by_frame(scratch))
			return open_call(scratch);
		if (plan_needs(scratch, FEATURE_SINGLE_SPAN))
			return open_single_span(scratch);
		if (plan_needs(scratch, FEATURE_IS_CONTEXT))
			discard_overtaken_contexts(scratch);
		return open_span(scratch, false);
	}
	if (outcome != OUTCOME_DELIVERED)
		return outcome;
	if ((plan_needs(scratch, FEATURE_VALUE) && scratch->is_unknown[REGISTER_RESULT]) ||
	    (plan_needs(scratch, FEATURE_MORE_SUMS) && scratch->is_extra_unknown))
		return OUTCOME_VALUE_UNKNOWN;
	return deliver(work, scratch->registers[REGISTER_RESULT],
		       plan->flags & PLAN_VALUE_IS_SIGNED);
}

static __always_inline void count_hit(const struct scratch *scratch, const struct plan_header *plan,
				      __u64 outcome)
{
	struct counters *counted = counters_of(scratch);

	if (!counted || (any_question_needs(FEATURE_SHARED_SITES) &&
			 (plan->flags & PLAN_IS_UNCOUNTED) && outcome < OUTCOME_FIRST_LOSS))
		return;
	counted->outcomes[at_most(outcome, OUTCOME_COUNT - 1)]++;
	counted->hits++;
}

static __always_inline void end_plan(const struct work *work, const struct plan_header *plan)
{
	struct scratch *scratch = work->scratch;

	if (any_question_needs(FEATURE_CALLS) && scratch->outcome == OUTCOME_NO_HIT)
		return;
	if (plan_needs(scratch, FEATURE_SLEEPS))
		remember_if_inside(scratch);
	count_hit(scratch, plan, finish_plan(work, plan));
	if (plan_needs(scratch, FEATURE_SLEEPS))
		report_if_inside(scratch, plan->role);
}

static __always_inline void run_only_plan(struct scratch *scratch)
{
	const struct plan_header *plan = step_at(scratch->plan_index);
	struct work work;

	if (!work_in(&work, scratch))
		return;
	begin_plan(&work, plan);
	if (plan->step_count)
		run_steps(&work);
	end_plan(&work, plan);
}

static __always_inline bool is_at_limit(const struct plan_header *plan)
{
	const struct question_control *question =
		&control.questions[plan->question % QUESTIONS_MAX];

	return any_question_needs(FEATURE_LIMIT) && question->limit &&
	       question->limited_count >= question->limit;
}

// Runs a round of the current plan's steps, and begins or finishes the plan as that is due. Between
// two plans, next_step is 0.
static __always_inline long advance_plan(const struct work *work)
{
	struct scratch *scratch = work->scratch;
	const struct plan_header *plan = step_at(scratch->plan_index);

	if (scratch->next_step || !is_at_limit(plan)) {
		if (!scratch->next_step)
			begin_plan(work, plan);
		if (plan->step_count && finish_round(scratch, run_round(work, false)) == LOOP_ON)
			return LOOP_ON;
		if (is_resuming(scratch)) {
			scratch->registers[MACHINE_IP] = scratch->return_site.ip;
		} else if (run_tail_step_if_due(scratch)) {
			scratch->next_step = 0;
			return LOOP_ON;
		}
		end_plan(work, plan);
	}
	scratch->next_step = 0;
	if (is_resuming(scratch)) {
		leave_deferred_plan(scratch);
		return LOOP_ON;
	}
	scratch->plan_index += 1 + plan->step_count;
	return plan->flags & PLAN_HAS_NEXT ? LOOP_ON : LOOP_DONE;
}

// One loop goes over both the plans and their steps, as Linux 6.1 allows only eight calls deep.
static long advance_plans(__u32 round, const struct work *work)
{
	(void)round;
	// A copy can stay in registers.
	return advance_plan(&(struct work){ work->scratch, work->record }) == LOOP_ON ? LOOP_ON
										      : LOOP_DONE;
}

static __always_inline void run_each_plan(struct scratch *scratch)
{
	enum { ROUNDS_MAX = 1 << 23 }; // the most that bpf_loop takes
	struct work work;

	scratch->time_ns = scratch->next_step = 0;
	if (work_in(&work, scratch))
		loop(ROUNDS_MAX, advance_plans, &work);
}

// The scratch holds the hit's pid, tid and registers.
static __always_inline void run_plans(struct scratch *scratch, __u32 first_plan)
{
	scratch->plan_index = first_plan;
	if (IS_SHARED)
		run_each_plan(scratch);
	else
		run_only_plan(scratch);
	scratch->use_count++;
}
