// The step machine, compiled for BPF. The other files in this folder define its hooks.
#pragma once

#include "bpf/base.h"

#define SUBPROGRAM __noinline
#define loop(count, ...) bpf_loop(count, __VA_ARGS__, 0)
#define UNROLL _Pragma("unroll")
#define NO_UNROLL _Pragma("clang loop unroll(disable)")
// Linux 6.1 refuses a loop whose end falls through into its start. clang makes one when it moves
// the first load of a turn to the end of the turn before, which this prevents.
#define begin_turn() __asm__ volatile("" ::: "memory")
#define CAN_FAULT (!IS_TRACEPOINT)

// Both CPUs allow unaligned access. If clang were told of it, it would move single bytes.
typedef __u32 __attribute__((may_alias)) loose_u32;
typedef __u64 __attribute__((may_alias)) loose_u64;

#include "bpf/machine/plans.h"
