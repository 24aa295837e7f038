// Loads the BPF objects of a run: the handler, for probes and for tracepoints, and the hooks.
#pragma once

#include "backend/sizing.h"
#include "common/uprobe.h"

#include <pthread.h>

enum object_kind { OBJECT_PROBE, OBJECT_TRACEPOINT, OBJECT_HOOKS, OBJECT_SCHEDULER, OBJECT_KINDS };

struct programs {
	struct bpf_object *objects[OBJECT_KINDS]; // NULL where the run has no need
	int on_probe, on_tracepoint, find_inode, find_call_filter;
	int tracefs; // if the hooks get records

	const question_list *questions;
	struct sizing *sizing;
	int (*side_step)(struct programs *programs); // that a second thread is taking; or NULL
	pthread_t side_thread;
	struct diag_message side_message;
	int side_result, ring_fd;
};

// Completes the settings with the kernel's offsets, makes the maps, and appends the hooks' links to
// `links`. The handler is still being loaded then. programs_close is due either way.
int programs_start(struct programs *programs, const question_list *questions, struct sizing *sizing,
		   fd_list *links);
// Waits for the handler.
int programs_finish(struct programs *programs);
// The first object that has a map of this name. Any other shares it.
struct bpf_object *programs_owner(const struct programs *programs, const char *name);
int programs_map_fd(const struct programs *programs, const char *name);
// How often the kernel has skipped a hook that nothing stands in for.
uint64_t programs_hook_skips(const struct programs *programs);
void programs_close(struct programs *programs);
