// Takes a run's hits and rows to its output.
#pragma once

#include "output/slowest.h"
#include "output/view.h"

struct gaps;

// What has come for one question.
struct answer {
	struct summary summary; // unless it streams
	struct slowest slowest;
	struct lines *lines;	   // its own on the live screen; else the report's, or NULL
	uint64_t shortest_span_ns; // that is still of use
	uint64_t streamed;	   // hits or spans
	uint64_t unwritten;	   // those of them that the output refused
};

struct report {
	const question_list *questions;
	const struct output_options *options;
	const struct decoder *decoder;
	struct answer *answers;
	struct sink sink;
	struct timestamps timestamps;
	struct lines *lines;
	struct perfetto *perfetto;
	struct screen *screen;
	uint64_t last_ns; // when summaries were last written
};

int report_open(struct report *report, const question_list *questions,
		const struct output_options *options, const struct decoder *decoder);
// These two are a hit_handler and a row_handler.
void report_hit(void *report, const struct hit *hit, size_t record_size);
void report_row(void *report, const struct row_key *key, const struct row *row);
// Call before the back end ends an interval.
void report_end_interval(struct report *report);
// Writes what has gathered: the summaries' rows, and the slowest spans. `totals` are the back
// end's, for each question.
void report_interval(struct report *report, const struct totals *totals, bool is_last);
// Lets go of the unwinder's stacks, and returns true, unless some are still needed.
bool report_forget_stacks(struct report *report);
// Ends the output, and completes the totals with what it has taken and what it could not.
int report_close(struct report *report, struct totals *totals, const struct gaps *gaps);
// For a run that never started. An older output file stays as it was.
void report_discard(struct report *report);
