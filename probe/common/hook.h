// Programs that must run each time that their tracepoint fires.
//
// From Linux 7.0 on, a thread can be preempted within a program on a raw tracepoint. Until it goes
// on, the kernel skips that program for all other threads of the CPU. A program on the perf event
// of the same tracepoint runs with preemption off, but costs more and gets a record for its
// arguments.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// If that cannot be found out, it is assumed.
bool hook_can_be_preempted(void);
// Returns -1 unless we may both read tracefs and open perf events.
int hook_open_tracefs(void);
// Each returns a link or a negative errno. `tracepoint` is "GROUP:NAME".
int hook_attach_by_id(int program, int tracepoint_id, uint64_t cookie);
int hook_attach_by_name(int program, int tracefs, const char *tracepoint, uint64_t cookie);
// How often the kernel has skipped the program.
uint64_t hook_skips(int program);
