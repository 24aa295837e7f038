// A query's target, its plans and the engine, brought together.
#pragma once

#include "engine/watch.h"
#include "target/launch.h"

#include <pthread.h>

struct tracer {
	const struct query *query;
	struct plan plan;
	struct catalog catalog;
	struct engine engine;
	struct watch watch;
	struct launch launch;
	struct unwinder *unwinder; // with --stack
	size_t tracepoint_count;
	uint64_t reminder_ns; // when to say that a launch still lacks a probe; or 0
	bool is_disarmed, is_output_closed;
	// Called by supervisor_start, if by then nothing can refuse the run any more.
	void (*on_start)(void *context);
	void *on_start_context;
	int failure; // an exit status

	// Between supervisor_start and supervisor_stop, the reader's thread uses only these, the
	// plan's sites, the engine's results and the unwinder.
	_Atomic bool has_started;
	_Atomic bool is_checked; // every probe is found, and the query fits it
	struct supervisor *supervisor;
};

// Returns an exit status. tracer_close is due either way.
int tracer_open(struct tracer *tracer, const struct query *query);
// Arms whatever is new, and starts collection once all is ready. On -1, `failure` is set.
int tracer_update(struct tracer *tracer, bool had_sigcont);
// Makes the unwinder know each mapping made so far. It is for the reader's thread.
void tracer_catch_up(struct tracer *tracer);
void tracer_close(struct tracer *tracer);
