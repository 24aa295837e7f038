// Gives each hit a scratch of its own: its CPU's if that is free, or else a spare one.
#pragma once

#include "bpf/handler/maps.h"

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
	index = own->kernel.spare;
	if (bpf_loop(settings.scratch_count + 1, try_spare_scratch, &index, 0) >
	    settings.scratch_count)
		return settings.scratch_count;
	return own->kernel.spare = index;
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
