// Takes a run's hits and rows to its output.
#pragma once

#include "output/call_paths.h"
#include "output/slowest.h"
#include "output/trees.h"
#include "output/view.h"

struct exporter;

// What has come for one question.
struct answer {
	struct summary summary; // for the output
	struct summary served;	// what the exporter has not taken yet
	struct slowest slowest;
	struct trees trees; // without a handler unless they are used
	struct call_paths call_paths;
	struct lines *lines;	   // its own on the live screen; else the report's, or NULL
	uint64_t shortest_span_ns; // that is still of use
	uint64_t streamed;	   // hits or spans
	uint64_t unwritten;	   // those of them that the output refused
	uint64_t unsent_sleep_ns;
};

struct report {
	// Set by the caller:
	const question_list *questions;
	const struct output_options *options;
	const struct decoder *decoder;
	const struct gaps *gaps;
	bool is_in_process;
	size_t patched_sites;
	struct exporter *exporter;	     // with --listen
	const struct replayed_run *replayed; // with -r

	struct answer *answers;
	struct sink sink;
	struct timestamps timestamps;
	struct lines *lines;
	struct perfetto *perfetto;
	struct screen *screen;
	uint64_t last_ns;    // when summaries were last written
	uint64_t harvest_ns; // when the last harvest began
};

int report_open(struct report *report);
// These two are a hit_handler and a row_handler, whose context is the report.
void report_hit(void *context, const struct hit *hit, size_t record_size);
void report_row(void *context, const struct row_key *key, const struct row *row);
// Call before the back end ends an interval.
void report_start_harvest(struct report *report);
// Call after it has handed over the rows, which go to the exporter now. `totals` are the back
// end's, for each question.
void report_end_harvest(struct report *report, const struct totals *totals);
// After a harvest, writes what has gathered: the summaries' rows, and the slowest spans.
void report_interval(struct report *report, const struct totals *totals, bool is_last);
// Lets go of the unwinder's stacks, and returns true, unless some are still needed.
bool report_forget_stacks(struct report *report);
// Once the gaps are complete, ends the output, and completes the totals with what it has taken and
// what it could not.
int report_close(struct report *report, struct totals *totals);
// For a run that never started. An older output file stays as it was.
void report_discard(struct report *report);
