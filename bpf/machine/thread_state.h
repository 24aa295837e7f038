// For a recording: all that a later question may ask of the thread, beside the hit's own values.
#pragma once

#include "bpf/machine/state.h"

// Fails if there is no room to keep the thread's time off the CPU.
static __always_inline bool append_thread_state(const struct work *work)
{
	struct scratch *scratch = work->scratch;
	struct record_thread *state = record_at(work, scratch->cursor);
	bool has_cpu_times = plan_needs(scratch, FEATURE_CPU),
	     has_call = plan_needs(scratch, FEATURE_CALLS);
	struct off_cpu off_cpu;

	state->uid = current_uid();
	state->cpu = current_cpu();
	state->start = scratch->thread_start;
	state->stack_pointer = scratch->registers[MACHINE_SP];
	state->address = state->stack_pointer ? scratch->registers[MACHINE_IP] : 0;
	if (has_cpu_times) {
		if (!read_off_cpu(&off_cpu))
			return false;
		state->runnable_ns = off_cpu.runnable_ns;
		state->sleeping_ns = off_cpu.sleeping_ns;
	}
	if (has_call) {
		state->frame = scratch->call.frame;
		state->return_address =
			(__u64)scratch->call.tag << 32 | scratch->call.return_address;
		state->goroutine = scratch->call.owner_start;
	}
	scratch->cursor += record_thread_size(has_cpu_times, has_call);
	return true;
}
