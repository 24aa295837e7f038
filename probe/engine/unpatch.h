// Gives patched sites back to their uprobes, or to the file.
#pragma once

#include "engine/patch_state.h"

// Gives the sites with spans back to the uprobes, or all sites. The spans that are open are lost.
void unpatch_process(struct watch *watch, struct patched_process *process,
		     const struct space *space, const char *obstacle, bool takes_all);
// Gives all sites back, and waits for the hits that are under way.
void unpatch_and_wait(struct watch *watch, struct patched_process *process, const char *obstacle);
// A tracer of the whole file has its breakpoints in any mapping of that, ours too.
void unpatch_note_global_breakpoints(const struct watch *watch, const struct patched_file *file);
// Takes a struct restriction from the hooks' ring. The context is the watch.
int unpatch_take_restriction(void *context, void *data, size_t size);
