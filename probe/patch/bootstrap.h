// The routine that a borrowed thread runs (borrow.h). It works at any address.
//
//   %r12 to %r13   its calls, each a struct remote_call
//   %r13 to %r15   its page requests
//   %r15           a struct bootstrap_frame
//   %rbx           PAGE_STAMP
//
// From bootstrap_done to bootstrap_leaving it waits for us to take the thread back. %r12 then
// equals %r13 if all calls have succeeded.
#pragma once

#include <stdint.h>
#include <time.h>

extern const uint8_t bootstrap_start[], bootstrap_done[], bootstrap_leaving[], bootstrap_end[];

// It ends just below the red zone.
struct bootstrap_frame {
	struct timespec patience;
	uint64_t signal_mask;
	uint64_t registers[15]; // the first of pt_regs
	uint64_t flags, ip;
};
