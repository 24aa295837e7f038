// A back end runs plans on the step machine, and hands over the records, rows and totals that they
// make. One thread reads from it.
#pragma once

#include "record/totals.h"

#include <stddef.h>

typedef void record_handler(void *context, const void *record, size_t size);
typedef void row_handler(void *context, const struct row_key *key, const struct row *row);

struct backend {
	const struct backend_ops *ops;
	struct control *control; // shared with the step machine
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
