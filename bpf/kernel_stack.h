// From Linux 6.13 on, a program may get a private stack, of which there is one for each CPU. If a
// thread sleeps or is preempted in a uprobe's program, the next overwrites that stack, and the
// kernel crashes. A program with a tail call keeps to its thread's stack, so this adds one that
// never runs.
#pragma once

#include <linux/bpf.h>

#define KEEP_KERNEL_STACK()                                    \
	__asm__ volatile("r0 = 0\n"                            \
			 "if r0 == 0 goto +1\n"                \
			 "call %[tail_call]"                   \
			 :                                     \
			 : [tail_call] "i"(BPF_FUNC_tail_call) \
			 : "r0", "r1", "r2", "r3", "r4", "r5")
