// The target, the questions' plans and the engine, brought together.
#pragma once

#include "engine/watch.h"
#include "target/launch.h"

#include <pthread.h>

struct tracer {
	const struct target *target;
	const question_list *questions;
	struct plan plan;
	struct catalog catalog;
	struct engine engine;
	struct watch watch;
	struct launch launch;
	struct unwinder *unwinder; // with --stack
	struct backend *backend;   // the engine's, or the one that adds the patched sites' results
	size_t tracepoint_count;
	uint64_t reminder_ns; // when to say that a launch still lacks a probe; or 0
	bool is_disarmed, is_output_closed;
	// The first is called by supervisor_start, if by then nothing can refuse the run any more.
	// The second is called in either thread, when hits begin to count.
	void (*on_accepted)(void *context), (*on_started)(void *context);
	void *callback_context;
	int failure; // the error that has ended the run

	// Between supervisor_start and supervisor_stop, the reader's thread uses only these, the
	// plan's schemas, the engine's results and the unwinder.
	_Atomic bool has_started;
	_Atomic bool is_checked; // every probe is found, and the questions fit it
	struct supervisor *supervisor;
};

// Reads a named file, and forks the command of a launch, which waits. tracer_close is due either
// way.
int tracer_open(struct tracer *tracer, const struct target *target, const question_list *questions);
// Loads the BPF programs and finds the probes, but arms none. See engine_open for `has_intervals`.
int tracer_load(struct tracer *tracer, bool has_intervals);
// Arms whatever is new, and starts collection once all is ready. It returns `failure`.
int tracer_update(struct tracer *tracer, bool had_sigcont);
// Makes the unwinder know each mapping made so far. It is for the reader's thread.
void tracer_catch_up(struct tracer *tracer);
// It is for the reader's thread.
bool tracer_has_hits(const struct tracer *tracer);
void tracer_close(struct tracer *tracer);
