// Gets out of the way of a process that wants what the pages of --in-process take up: their
// addresses, the room for its heap, or its locked memory. Its sites go back to their uprobes.
#pragma once

#include "engine/patch_state.h"

// Tells the hooks where the process has our pages. Returns false if they have no room for that.
bool evictions_watch(const struct watch *watch, struct patched_process *process);
void evictions_forget(const struct watch *watch, struct patched_process *process);
// For a call that the process is about to make.
void evictions_take_call(struct watch *watch, pid_t pid, enum restricting_call call);
// Acts on a finished call, and on a library that is being loaded.
void evictions_take_hold(struct watch *watch, const struct hold *hold);
// Finds the libraries that were loaded without a hold.
void evictions_check(struct watch *watch, struct patched_process *process,
		     const struct space *space);
