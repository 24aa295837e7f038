#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

// The smaller of the two. The barriers keep the compiler from checking one copy of the value and
// using another, so that the verifier sees `most` as its bound.
static __always_inline __u64 at_most(__u64 value, __u64 most)
{
	barrier_var(value);
	if (value > most)
		value = most;
	barrier_var(value);
	return value;
}
