// Which system calls the stub may make in a process, and whether that can be harmless.
#include "stub/plans.h"
#include "stub/state.h"

#include <sys/syscall.h>

// What a call is for.
enum need {
	NEED_PATCHING = 1,
	NEED_IDS = 2,
	NEED_MEMORY = 4,
	NEED_NAME = 8,
	NEED_UID = 16,
	NEED_CPU = 32,
	NEED_THREAD_BASE = 64,
	NEED_SPANS = 128,
};

#define CALL(name, needs)                                                             \
	{                                                                             \
		SYS_##name, needs, "its seccomp filter may forbid our call of " #name \
	}

static const struct call {
	uint32_t number, needs;
	const char *obstacle;
} calls[] = {
	CALL(mmap, NEED_PATCHING),
	CALL(mprotect, NEED_PATCHING),
	CALL(munmap, NEED_PATCHING),
	CALL(madvise, NEED_PATCHING),
	CALL(munlock, NEED_PATCHING),
	CALL(ppoll, NEED_PATCHING),
	CALL(restart_syscall, NEED_PATCHING),
	CALL(rt_sigprocmask, NEED_PATCHING | NEED_SPANS),
	CALL(clock_gettime, NEED_PATCHING), // the vDSO cannot read every clock
	CALL(gettid, NEED_IDS | NEED_MEMORY | NEED_NAME | NEED_UID),
	CALL(getpid, NEED_IDS | NEED_MEMORY | NEED_NAME | NEED_UID),
	CALL(process_vm_readv, NEED_MEMORY),
	CALL(mincore, NEED_MEMORY),
	CALL(prctl, NEED_NAME),
	CALL(getuid, NEED_UID),
	CALL(getcpu, NEED_CPU),
#ifdef __x86_64__
	CALL(arch_prctl, NEED_THREAD_BASE),
#endif
};

// An unlisted step may read memory.
static unsigned needs_of_step(enum step_op op)
{
	switch (op) {
	case OP_PID:
	case OP_TID:
		return NEED_IDS;
	case OP_UID:
		return NEED_UID;
	case OP_CPU:
		return NEED_CPU;
	case OP_COMM:
		return NEED_NAME;
	case OP_THREAD_BASE:
	case OP_THREAD_BASE_32:
		return NEED_THREAD_BASE;
	case OP_SUM:
	case OP_SKIP_IF_FALSE ... OP_FILTER:
	case OP_UNKNOWN:
	case OP_CARRY ... OP_CONTEXT:
	case OP_LITERAL ... OP_GREATER_OR_EQUAL:
		return 0;
	default:
		return NEED_MEMORY;
	}
}

// Without `follows`, only the ids tell that a hit is from the child of a vfork.
bool stubs_always_need_ids(const struct stubs *stubs)
{
	return !stubs->follows ||
	       (stubs->sizing.settings.features & (FEATURE_STREAM | STUB_SPAN_FEATURES));
}

static unsigned needs_of_plan(const struct plan_header *plan)
{
	unsigned needs = (plan->features & FEATURE_STREAM ? NEED_NAME : 0) |
			 (plan->features & FEATURE_RECORD ? NEED_UID | NEED_CPU : 0) |
			 (plan_has_spans(plan) ? NEED_SPANS : 0);

	for (size_t i = 0; i < plan->step_count; i++)
		needs |= needs_of_step(steps_of(plan)[i].op);
	return needs;
}

bool plan_needs_permits(const struct plan_header *plan)
{
	return needs_of_plan(plan) & (NEED_IDS | NEED_MEMORY | NEED_NAME | NEED_UID);
}

const char *stubs_call_obstacle(const struct stubs *stubs, const struct step *first_plan,
				const struct call_set *allowed)
{
	unsigned needs = stubs_always_need_ids(stubs) ? NEED_IDS : 0;

	FOR_EACH_PLAN(plan, first_plan)
		needs |= needs_of_plan(plan);
	for (const struct call *call = calls; call < calls + LENGTH(calls); call++)
		if ((call->needs & (needs | NEED_PATCHING)) &&
		    !(allowed->words[call->number / 64] >> call->number % 64 & 1))
			return call->obstacle;
	return NULL;
}
