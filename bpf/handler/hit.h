// A hit in the kernel, from start to end. The attach cookie says which plans to run.
// The including file defines IS_TRACEPOINT, and chooses the features; see bpf/machine/hooks.h.
#pragma once

#include "bpf/handler/memory.h"
#include "bpf/handler/return_sites.h"
#include "bpf/handler/scope.h"
#include "bpf/handler/scratch.h"
#include "bpf/handler/stack_key.h"
#include "bpf/handler/thread.h"
#include "bpf/kernel_stack.h"

static long count_plan_without_scratch(__u32 round, __u32 *plan_index)
{
	const struct plan_header *plan = step_at(*plan_index);

	(void)round;
	if (!is_at_limit(plan))
		__sync_fetch_and_add(
			&control.questions[plan->question % QUESTIONS_MAX].hits_without_scratch, 1);
	*plan_index += 1 + plan->step_count;
	return plan->flags & PLAN_HAS_NEXT ? LOOP_ON : LOOP_DONE;
}

static __always_inline void count_without_scratch(__u32 plan_index)
{
	if (IS_SHARED)
		bpf_loop(QUESTIONS_MAX, count_plan_without_scratch, &plan_index, 0);
	else
		__sync_fetch_and_add(&control.questions[0].hits_without_scratch, 1);
}

static __always_inline bool is_32_bit_call(void)
{
#ifdef __TARGET_x86_64
	enum { IS_32_BIT = 2 }; // TS_COMPAT
#else
	enum { IS_32_BIT = 1 << 22 }; // _TIF_32BIT
#endif
	return TASK_MEMBER(__u32, current_task(), settings.offsets.task_abi) & IS_32_BIT;
}

// A tracepoint's cookie names no process. Its upper half has the plans for 32-bit programs, or 0.
// Returns STEP_SLOTS or more if there is nothing to do.
static __always_inline __u32 first_step_at_tracepoint(__u64 cookie, const __u64 *record)
{
	__u64 number = 0;

	if (!settings.preempts_hooks || (__u32)cookie < STEP_SLOTS)
		return cookie >> 32 && is_32_bit_call() ? cookie >> 32 : cookie;
	bpf_probe_read_kernel(&number, sizeof number, record + 1);
	if (number >= SYSTEM_CALLS_MAX || is_32_bit_call())
		return STEP_SLOTS;
	return control.system_call_steps[cookie % 2][number] - 1;
}

static __always_inline void handle(__u64 *context)
{
	__u64 cookie = bpf_get_attach_cookie(context), ids = current_pid_and_tid();
	struct address_space space = current_address_space();
	struct scratch *scratch;

	KEEP_KERNEL_STACK();
	if (IS_TRACEPOINT && (cookie = first_step_at_tracepoint(cookie, context)) >= STEP_SLOTS)
		return;
	if (!is_in_scope(cookie, ids >> 32))
		return;
	scratch = claim_scratch();
	// User space stops us and then waits for the scratches, so this test follows the claim.
	if (!*(volatile __u32 *)&control.is_stopped) {
		if (!scratch) {
			count_without_scratch(cookie);
			return;
		}
		scratch->pid = ids >> 32;
		scratch->tid = ids;
		if (keeps_constants())
			scratch->kernel.space = space;
		if (any_question_needs(FEATURE_PAIR_IN_THREAD | FEATURE_CALLS | FEATURE_RECORD))
			scratch->thread_start = TASK_MEMBER(__u64, current_task(),
							    settings.offsets.task_start_time);
		if (IS_TRACEPOINT) {
			scratch->registers[0] = (__u64)context;
			scratch->registers[MACHINE_SP] = 0;
		} else {
#pragma unroll
			for (int i = 0; i < MACHINE_REGISTERS; i++)
				scratch->registers[i] = ((volatile __u64 *)context)[i];
			if (!any_question_needs(FEATURE_CALLS))
				scratch->registers[MACHINE_IP] -= STAND_IN_DISTANCE(cookie);
		}
		run_plans(scratch, cookie);
		look_for_constants(scratch);
	}
	if (scratch)
		release_scratch(scratch);
}
