// Batched wake-ups. Records go in with BPF_RB_NO_WAKEUP; a busy reader returns by the clock, and
// one that found nothing sets a shared word and sleeps until a producer sees it.
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

// Call after committing a record: the commit orders it before this read of `asleep`.
static __always_inline void ring_wake_reader(void *ring, volatile __u32 *asleep)
{
	void *nudge;

	if (!*asleep)
		return;
	*asleep = 0;
	nudge = bpf_ringbuf_reserve(ring, 8, 0);
	if (nudge)
		bpf_ringbuf_discard(nudge, BPF_RB_FORCE_WAKEUP);
	else
		*asleep = 1;
}
