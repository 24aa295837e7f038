// What is patched in which process. It is private to the files behind patches.h.
#pragma once

#include "common/hash.h"
#include "engine/watch.h"
#include "patch/memory_calls.h"
#include "patch/patcher.h"

extern const char OBSTACLE_CONTESTED[], OBSTACLE_GLOBAL[], OBSTACLE_SPANS_APART[],
	OBSTACLE_RESTRICTED[], OBSTACLE_LOCKED[];

struct patched_file {
	struct binary *binary;
	struct patch_load load;
	bool is_due;
	uint64_t checked_ns;
};

struct patched_process {
	struct tenant tenant;
	VEC(struct patched_file) files;
	// A span's START and END must be kept in one place.
	enum { SPANS_NOWHERE, SPANS_IN_WINDOW, SPANS_IN_KERNEL } spans;
	bool is_forked;	    // so any breakpoint that it starts with is its parent's
	bool shares_memory; // with its parent, whose patches serve it
	bool is_restricted;
	struct call_set allowed_calls; // by the filters that it had when it was last patched
	const char *eviction;	       // why it has no patches any more, as an obstacle; or NULL
	patch_sample_list unpatched;   // of which it may still have copies
	UT_hash_handle hh;
};

struct patches {
	struct stubs *stubs;
	struct patched_process *processes;
	struct ring_buffer *restrictions;
	pid_t rouser;
	struct ushers *ushers;
	struct known_callers *known_callers;
	_Atomic size_t count;
	uint64_t longest_pause_ns;
};

// A file that was planned anew has other points, and gets their states when it is started.
#define each_state(state, file)                                          \
	for (struct patch_state * (state) = (file)->load.states;         \
	     !(file)->binary->needs_start &&                             \
	     (state) < (file)->load.states + (file)->load.points->count; \
	     (state)++)

size_t state_index(const struct patched_file *file, const struct patch_state *state);
const struct step *state_plan(const struct patched_file *file, const struct patch_state *state);
bool state_has_spans(const struct patched_file *file, const struct patch_state *state);
struct patched_process *patched_process_find(const struct watch *watch, pid_t pid);
struct patched_process *patched_process_adopt(struct watch *watch, pid_t pid);
struct patched_file *patched_file_adopt(struct patched_process *process,
					const struct binary *binary);
// Returns how often the process has loaded the file.
size_t binary_find_load(const struct space *space, const struct binary *binary, uint64_t *bias);
// A process that has just ended needs no explanation.
void patched_file_give_notes(const struct patched_process *process,
			     const struct patched_file *file);
void patched_file_lose_spans(struct watch *watch, const struct patched_process *process,
			     const struct patched_file *file, uint64_t since_ns);
