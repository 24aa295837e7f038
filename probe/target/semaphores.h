// Raises the semaphores that the kernel cannot: those in .bss, those that a copy relocation has
// moved, and those in a file page that two segments share, where it would raise the wrong one.
//
// The kernel counts in a semaphore's low byte, so we set the high one. All usdtprobes write the
// same value, and the last one to leave a file clears it in every process.
#pragma once

#include "target/gap_reason.h"
#include "target/space.h"

// A child process that does the clearing, even if we are killed.
struct guardian {
	pid_t pid;
	int pipe_fd; // it acts once this is closed
	int file_fd; // with the locks that tell other usdtprobes of us
};

// Call before raising anything.
int guardian_start(struct guardian *guardian, int fd, const struct file_numbers *file,
		   const struct markers *markers);
// Waits until the semaphores are lowered. Does nothing for a guardian that was never started.
void guardian_finish(struct guardian *guardian);

// Returns GAP_LOADED while the semaphores are not mapped yet, and GAP_SEMAPHORE if we may not write
// to them. Sets `was_low` if any was not raised before.
enum gap_reason semaphores_raise(const struct space *space, const struct file_numbers *file,
				 const struct markers *markers, uint64_t bias, bool *was_low);
// Lowers them in a process that is not a target, unless another usdtprobe may be tracing it.
void semaphores_lower_in(pid_t pid, const struct guardian *guardian,
			 const struct file_numbers *file, const struct markers *markers);
