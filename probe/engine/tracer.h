// Arms a query's target and keeps it armed, in a thread of its own, so that a stalled output never
// holds up the target.
#pragma once

#include "engine/arming.h"
#include "plan/rewrites.h"
#include "target/launch.h"

#include <pthread.h>

struct tracer {
	const struct query *query;
	struct plan plan;
	struct catalog catalog;
	struct rewrites rewrites;
	struct engine engine;
	struct watch watch;
	struct arming arming;
	struct launch launch;
	struct unwinder *unwinder; // with --stack

	pthread_t thread;
	pthread_mutex_t lock; // over the plan, the catalog, the watch and the arming
	int wake_fd, output_fd;
	bool has_thread, is_watching, is_checked, has_explained_anchors;
	_Atomic bool has_started;
	uint64_t reminder_ns; // when to say that a launch still lacks a probe; or 0
	int failure;	      // an exit status
};

// Both return an exit status. tracer_stop and tracer_close are due either way.
int tracer_open(struct tracer *tracer, const struct query *query);
// The run also ends when nothing reads `output_fd` any more.
int tracer_start(struct tracer *tracer, int output_fd);
// Makes the unwinder know each mapping made so far.
void tracer_catch_up(struct tracer *tracer);
// Disarms everything, and ends a launched command that still runs.
void tracer_stop(struct tracer *tracer);
void tracer_close(struct tracer *tracer);
