// Turns a file's breakpoints in one process into jumps to the stub, and back. The uprobes stay
// registered throughout, so each hit takes one of the two ways, and none falls between.
#pragma once

#include "patch/home.h"
#include "patch/layout.h"
#include "stub/stub.h"

// What a run has in one process.
struct tenant {
	pid_t pid;
	struct home home;
	struct window *window; // or NULL
	own_range_list ranges; // of all the pages that its jumps need
	bool calls_sbrk;       // so no page may go where its heap would grow
};

struct patch_state {
	const char *obstacle; // why it keeps its uprobe here, as a phrase; or NULL
	bool is_patched;
	bool is_contested; // another tracer has a breakpoint there, which a jump would take away
	struct detour detour;
};

// A file in that process.
struct patch_load {
	const patch_point_list *points;
	struct patch_state *states; // one for each point
	const struct file_numbers *file;
	uint64_t bias;
};

// Maps the stub, and the pads and thunks of the points that have no obstacle. Those that do not get
// theirs have one afterwards. It refreshes the space's maps. `hold` may be NULL. Returns for how
// long a thread was paused.
uint64_t patcher_prepare(struct stubs *stubs, struct tenant *tenant, struct space *space,
			 const struct hold *hold, const struct patch_load *load,
			 uint32_t first_step);
// Whether the point has a breakpoint or our jump, and the bytes around it are as it needs them.
bool patcher_finds_ready(const struct space *space, const struct patch_load *load, size_t index,
			 uint32_t run_tag);
bool patcher_finds_jump(const struct space *space, const struct patch_load *load, size_t index,
			uint32_t run_tag);
// Whether a patch that was made is no longer in force.
bool patcher_finds_undone(const struct space *space, const struct patch_load *load, size_t index);
// Returns false if the point had no breakpoint.
bool patcher_set_jump(const struct space *space, const struct patch_load *load, size_t index);
// Does nothing where there is no patch, and leaves the point's state as it is.
void patcher_set_breakpoint(const struct space *space, const struct patch_load *load, size_t index);
// A fork's child has its parent's window. This gives one that we do not patch an empty one.
void patcher_take_window_away(struct space *space, const struct hold *hold,
			      const struct home *home);
// These two use the thread of `hold`, or with NULL any that can be paused.
void patcher_unlock_window(const struct stubs *stubs, const struct tenant *tenant,
			   const struct space *space, const struct hold *hold);
void patcher_unmap(const struct space *space, pid_t pid, const struct hold *hold,
		   const own_range_list *ranges);
