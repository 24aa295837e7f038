// The stub's side of bpf/permit.h.
#pragma once

#include "bpf/permit.h"
#include "stub/injected/runtime.h"

static __always_inline __u64 read_ticks(void)
{
	return __builtin_ia32_rdtsc();
}

static __always_inline __u64 read_now(bool is_timed)
{
	return is_timed ? monotonic_ns() : read_ticks();
}

// Whether this hit began under a permit that was asked for by the hit of that time.
static __always_inline bool is_recent(__u64 asked_at)
{
	return slot->now - asked_at < window.permit_span;
}

// Returns the thread's id.
static __always_inline long request_permit(enum permit_kind kind, __u64 page, __u64 rseq,
					   __u64 rseq_range)
{
	return system_call(__NR_gettid, control.scope.permit_tag, kind, (long)page, (long)rseq,
			   (long)rseq_range);
}

bool permit_to_keep_copy(__u64 page);
// Copies whole words from within that page, if there is a permit or one can be had.
bool copy_with_permit(struct known_page *known, void *to, __u64 size, __u64 from);
