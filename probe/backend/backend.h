// A back end runs plans on the step machine, and hands over the records, rows and totals that they
// make. One thread reads from it.
#pragma once

#include "backend/sizing.h"
#include "record/totals.h"

#include <stddef.h>

struct bare_hit;

typedef void record_handler(void *context, const void *record, size_t size);
// Each hit has its schema in place of a site. The handler may change the hits.
typedef void bare_hit_handler(void *context, struct bare_hit *hits, size_t count);
typedef void row_handler(void *context, const struct row_key *key, const struct row *row);

struct backend {
	const struct backend_ops *ops;
	const struct sizing *sizing;
	// These are shared with the step machine.
	struct control *control;
	struct counters *counters; // for each scratch, those of each question
	struct front_row *front_rows;
	// In a replay, the time that it has reached, which takes the place of clock_now_ns; else
	// NULL.
	const uint64_t *replayed_ns;
	// How many rings may have records waiting, beside the first.
	size_t more_rings;
	// A recorder sets these. They then take their turn with the record_handler.
	bare_hit_handler *take_bare_hits;
	void *recorder;
};

struct backend_ops {
	// Hands over the records that are there now.
	void (*drain)(struct backend *backend, record_handler *handler, void *context);
	// Returns when a drain is due, at a stop request, when other_fd (or -1) is readable, or at
	// the deadline (of clock_now_ns, or NEVER).
	void (*wait)(struct backend *backend, int other_fd, uint64_t deadline);
	// Makes new counts go to a fresh table, unless the run has stopped. It then waits for the
	// hits that are under way, and hands over all their records.
	void (*end_interval)(struct backend *backend, bool is_last, record_handler *handler,
			     void *context);
	// Hands over the rows of the interval that has just ended. Records have announced their
	// keys.
	int (*harvest)(struct backend *backend, bool is_last, row_handler *handler, void *context);
	struct totals (*totals)(const struct backend *backend, size_t question);
	// Whether every question has used up its -n.
	bool (*is_at_limit)(const struct backend *backend);
};

// The rest is for the back ends themselves.

// Gives the machine each question's limits.
void backend_set_questions(struct backend *backend, const question_list *questions);
// The table that holds the rows of the interval that has just ended.
uint32_t backend_ended_table(const struct backend *backend, bool is_last);
// Hands over and clears a table's front rows, and gives each question its share of the table again.
void backend_harvest_front(struct backend *backend, uint32_t table, row_handler *handler,
			   void *context);
struct totals backend_totals(const struct backend *backend, size_t question);
bool backend_is_at_limit(const struct backend *backend);
