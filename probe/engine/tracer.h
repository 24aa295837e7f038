// A query's target, its plans and the engine, brought together and kept in step.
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

// Returns an exit status. tracer_close is due either way.
int tracer_open(struct tracer *tracer, const struct query *query);
// Arms whatever is new, and starts collection once all is ready. On -1, `failure` is set.
int tracer_update(struct tracer *tracer);
// Makes the unwinder know each mapping made so far.
void tracer_catch_up(struct tracer *tracer);
void tracer_close(struct tracer *tracer);
