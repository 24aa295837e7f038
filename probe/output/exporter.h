// Serves /metrics from a thread of its own. A scrape asks the reader's thread for a harvest, and
// gets the totals that this brings. The reader never waits for the server.
#pragma once

#include "output/view.h"

struct exporter;

// Listens, and starts the thread, which keeps the caller's priority. exporter_close is due either
// way.
int exporter_open(struct exporter **result, const question_list *questions,
		  const struct output_options *options, const struct gaps *gaps);
// Takes note of the probes that are known before tracing starts, and says on stderr where it
// listens.
void exporter_start(struct exporter *exporter, const struct schema *schemas, size_t schema_count);
void exporter_close(struct exporter *exporter);

// The rest is for the reader's thread.

// Readable while a scrape waits for a harvest.
int exporter_fd(const struct exporter *exporter);
// When the next harvest is due, which is at once if a scrape has asked for one.
uint64_t exporter_due_ns(struct exporter *exporter);
// Call after each harvest. If it returns true, exporter_finish_update must follow. Otherwise a page
// is being written, and the rows must be kept for the next time.
bool exporter_start_update(struct exporter *exporter);
// The views have the rows that are new since the last update, and the time when the harvest began.
void exporter_finish_update(struct exporter *exporter, const struct views *views);
