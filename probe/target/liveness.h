// Whether a file's markers can fire in a process, and the repair of breakpoints that have ended up
// where the kernel will neither handle nor remove them.
#pragma once

#include "bpf/task_event.h"
#include "target/gap_reason.h"
#include "target/space.h"

// What keeps the kernel from arming the markers of the load at `bias`, or GAP_NONE. If they should
// be armed by now, it also looks for each breakpoint, and may give GAP_DROPPED.
enum gap_reason liveness_check(const struct space *space, const struct file_numbers *file,
			       const struct markers *markers, uint64_t bias, bool is_armed);
// Adds a sample for each page of the load's markers, while there is room.
void liveness_sample(const struct space *space, const struct file_numbers *file,
		     const struct markers *markers, uint64_t bias, struct code_samples *samples);
// Takes the breakpoints out of code that has been moved to other memory.
void liveness_repair_moved(const struct space *space, const struct file_numbers *file,
			   const struct markers *markers, uint64_t bias);
// Takes them out of the mapping at `address`, through which the process reads the file as data.
void liveness_repair_data(const struct space *space, const struct file_numbers *file,
			  const struct markers *markers, uint64_t address, uint64_t file_size);
// Lowers the semaphores of dropped breakpoints, as arming them again raises those once more.
void liveness_forget_dropped(const struct space *space, const struct markers *markers,
			     uint64_t bias);
