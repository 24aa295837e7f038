// The time that threads spend off the CPU. The handler adds a thread when it first needs to know,
// and the hooks on the scheduler keep its times until it exits.
#pragma once

#include "bpf/base.h"
#include "bpf/scratch.h"

// By the address of the thread's task_struct.
MAP(thread_clocks, BPF_MAP_TYPE_HASH, 8, sizeof(struct thread_clock), BPF_F_NO_PREALLOC);
