// Loads the handler, and gives it plans.
#pragma once

#include "common/ring.h"
#include "common/uprobe.h"
#include "engine/sizing.h"
#include "plan/plan.h"

static inline bool scope_has_members(enum scope scope)
{
	return scope != SCOPE_EVERYONE && scope != SCOPE_CGROUP;
}

struct engine {
	struct sizing sizing;
	// The handler as loaded for probes and for tracepoints; they share their maps.
	struct bpf_object *objects[2];
	struct bpf_object *maps;
	int probe_program, tracepoint_program;
	struct control *control;
	struct slot *slots;
	uint64_t *members; // or NULL
	struct ring *ring;
	fd_list hooks;
	size_t installed_steps;
};

// Hits are ignored until engine_start.
int engine_open(struct engine *engine, const struct query *query);
// Copies in what the plan has gained since the last call.
int engine_install(struct engine *engine, const struct plan *plan);
// Returns -1 with errno set.
int engine_attach_tracepoint(struct engine *engine, int id, int first_step);
// The pid of a held thread whose process wants to attach a tracer of its own; else 0.
pid_t engine_take_leaving(struct engine *engine, pid_t thread);
void engine_start(struct engine *engine);
void engine_close(struct engine *engine);
