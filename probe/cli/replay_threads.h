// Replays of the same recordings that run at once, each in a thread of its own.
#pragma once

#include "backend/replay.h"
#include "record/holdback.h"

#include <pthread.h>

struct replay_thread {
	// Set by the caller. The questions must all stream, and may be none.
	question_list questions;
	hit_handler *handler;
	void *context;
	struct totals *totals; // room for those of each question

	struct replay *replay;
	struct recordings copy;
	pthread_t thread;
	bool has_thread;
	int error;
};

// Returns when all have ended. Only the first reads through `recordings` itself, and so notes
// damage there. Close them in any case.
int replay_threads_run(struct replay_thread *threads, size_t count, struct recordings *recordings);
// The schemas and stacks of their hits last until then.
void replay_threads_close(struct replay_thread *threads, size_t count);
