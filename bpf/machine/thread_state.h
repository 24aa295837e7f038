// For a recording: all that a later question may ask of the thread, beside the hit's own values.
#pragma once

#include "bpf/machine/state.h"

// Fails if there is no room to keep the thread's time off the CPU.
static __always_inline bool append_thread_state(const struct work *work)
{
	struct scratch *scratch = work->scratch;
	struct record_thread *state = record_at(work, scratch->cursor);
	struct off_cpu off_cpu = { 0 };

	if (plan_needs(scratch, FEATURE_CPU) && !read_off_cpu(&off_cpu))
		return false;
	*state = (struct record_thread){
		.uid = current_uid(),
		.cpu = current_cpu(),
		.start = scratch->thread_start,
		.stack_pointer = scratch->registers[MACHINE_SP],
		.address = scratch->registers[MACHINE_SP] ? scratch->registers[MACHINE_IP] : 0,
		.runnable_ns = off_cpu.runnable_ns,
		.sleeping_ns = off_cpu.sleeping_ns,
	};
	if (plan_needs(scratch, FEATURE_CALLS)) {
		state->frame = scratch->call.frame;
		state->return_address = scratch->call.return_address;
		state->goroutine = scratch->call.owner_start;
	}
	scratch->cursor += sizeof *state;
	return true;
}
