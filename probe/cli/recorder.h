// The output of `record`: it takes a run's hits to the writer, and says when --last saves them.
#pragma once

#include "backend/backend.h"
#include "cli/captured_values.h"
#include "cli/lost_places.h"
#include "cli/request.h"
#include "output/timestamps.h"
#include "plan/plan.h"
#include "record/guesses.h"
#include "record/sleep_log.h"
#include "recording/writer.h"

struct recorder {
	struct writer writer;
	const struct request *request;
	const struct plan *plan;
	struct backend *backend;
	const struct gaps *run_gaps;
	struct gaps gaps; // only their totals, until the run's are closed
	uint64_t told_gap_count;
	struct timestamps timestamps;
	VEC(struct captured_site) sites; // by the schema's id
	struct captured_values values;	 // of the last hit
	struct sink stack;
	const struct stack *last_stack; // that `stack` has
	struct sleep_log *sleep_log;	// set by the caller
	sleep_list sleeps;		// of the last hit
	struct sink sleeps_message;

	struct guesses guesses;
	uint64_t guesses_due_ns, guessed_ns;

	struct lost_places lost_places;

	int signal_fd; // readable after SIGUSR1; -1 without --last
	bool is_signalled;
	uint64_t saved_hits, saved_ns;
	// Which span has asked for the next save, and why one is under way; or NULL.
	char *trigger, *reason;
};

// It only checks that the file can be made.
int recorder_open(struct recorder *recorder, const struct request *request);
// With --last, SIGUSR1 is ours, and no longer goes to a launched command.
void recorder_take_signal(struct recorder *recorder);
void recorder_attach(struct recorder *recorder, const struct plan *plan, struct backend *backend,
		     const struct gaps *gaps);
// Makes the file.
void recorder_start(struct recorder *recorder);

// Call for each record of the ring. Returns false if the caller is to decode it, and then to pass
// it to recorder_take_hit if its schema has a site.
bool recorder_take_record(struct recorder *recorder, const struct record *record, size_t size);
void recorder_take_hit(struct recorder *recorder, const struct hit *hit);
// A hit_handler for the spans of --over.
void recorder_take_trigger(void *context, const struct hit *span, size_t record_size);
// Call after each drain of the ring. Returns when it is due again, by clock_now_ns.
uint64_t recorder_advance(struct recorder *recorder);
// Call once the gaps are closed and the ring is empty.
int recorder_finish(struct recorder *recorder);
// For one that was allocated as zeros, whether it was opened or not; or NULL.
void recorder_free(struct recorder *recorder);
