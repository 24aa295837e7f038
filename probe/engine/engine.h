// Loads the handler, gives it plans, and takes its results.
#pragma once

#include "common/ring.h"
#include "common/uprobe.h"
#include "engine/sizing.h"
#include "engine/totals.h"
#include "plan/plan.h"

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

typedef void row_handler(void *context, const struct row_key *key, const struct row *row);

// Hits are ignored until engine_start.
int engine_open(struct engine *engine, const struct query *query);
// Copies in what the plan has gained since the last call.
int engine_install(struct engine *engine, const struct plan *plan);
// Returns -1 with errno set.
int engine_attach_tracepoint(struct engine *engine, int id, int first_step);
// The pid of a held thread whose process wants to attach a tracer of its own; else 0.
pid_t engine_take_leaving(struct engine *engine, pid_t thread);
void engine_start(struct engine *engine);
// Whether -n is used up.
bool engine_is_at_limit(const struct engine *engine);
// Returns once every handler that was running at the call has finished.
void engine_quiesce(const struct engine *engine);
// Makes new counts go to the other table, and waits until this one stands still.
void engine_swap_tables(struct engine *engine);
// Hands over the table's rows, and empties it if it is to be used again.
int engine_harvest(struct engine *engine, int table, bool is_last, row_handler *handler,
		   void *context);
struct totals engine_totals(const struct engine *engine);
void engine_close(struct engine *engine);
