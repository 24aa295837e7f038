// The ring that takes the records of the handler and of the scheduler's hooks, in one order.
#pragma once

#include "bpf/base.h"
#include "bpf/ring.h"

MAP(ring, BPF_MAP_TYPE_RINGBUF, 0, 0, 0);

static __always_inline bool record_ring_output(const void *record, __u64 size)
{
	if (bpf_ringbuf_output(&ring, (void *)record, size, BPF_RB_NO_WAKEUP))
		return false;
	ring_wake_reader(&ring, &control.reader_is_asleep);
	return true;
}
