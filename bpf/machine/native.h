// The step machine, compiled for the CPU and not for BPF. The including file defines the rest of
// what hooks.h lists.
#pragma once

#define SUBPROGRAM static
#define loop(count, body, ...)                                                    \
	do {                                                                      \
		__u32 rounds = (count);                                           \
		for (__u32 i = 0; i < rounds && body(i, __VA_ARGS__) == LOOP_ON;) \
			i++;                                                      \
	} while (0)
#define barrier_var(variable) ((void)(variable))
#define UNROLL
#define NO_UNROLL
#define begin_turn() ((void)0)
#define CAN_FAULT true

typedef __u32 __attribute__((may_alias, aligned(1))) loose_u32;
typedef __u64 __attribute__((may_alias, aligned(1))) loose_u64;

#include "bpf/machine/plans.h"
