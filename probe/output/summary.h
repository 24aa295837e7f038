// The rows of count, hist, latency and top, gathered from the kernel's table or from hits.
#pragma once

#include "engine/totals.h"
#include "output/histogram.h"
#include "output/index.h"
#include "output/timestamps.h"
#include "output/values.h"

struct summary_row {
	wide_int sum;
	uint64_t count;
	uint64_t viewed_count, recent_count; // at the last view, and between the last two
	histogram buckets;
	unsigned generation, key_size;
	char key[]; // as the format writes it, which is also what tells rows apart
};

typedef VEC(struct summary_row *) row_list;

struct summary_view {
	const struct query *query;
	row_list rows;	     // largest first
	size_t row_count;    // before --top
	uint64_t elapsed_ns; // since the last report
	uint64_t time_ns;
	struct timestamps *timestamps;
	const struct totals *totals;
};

// A way to write summaries.
struct summary_format {
	void (*key)(struct sink *sink, const struct query *query, const struct hit *hit);
	void (*write)(struct sink *sink, const struct summary_view *view);
	bool is_cumulative;
};

extern const struct summary_format text_summary, json_summary, folded_summary, prometheus_summary;

struct summary {
	const struct query *query;
	const struct summary_format *format;
	bool is_cumulative;
	row_list rows; // in order of arrival
	struct index row_index;
	struct index aliases;	// from the kernel's hash of a key to its row
	size_t lasting_aliases; // those that summary_forget_stacks had to keep
	unsigned generation;
	size_t carried_rows; // from the last interval, which take no room from this one
	uint64_t hits_in_rows, hits_without_room;
	struct sink scratch;
};

void summary_init(struct summary *summary, const struct query *query);
// A record announces a key that is counted in the kernel, or is itself counted here.
void summary_take_hit(struct summary *summary, const struct hit *hit);
void summary_take_row(void *summary, const struct row_key *key, const struct row *row);
// Call before the kernel's tables are swapped.
void summary_end_interval(struct summary *summary);
// The view's rows are the caller's to vec_free.
struct summary_view summary_view(struct summary *summary);
// Call after a report.
void summary_start_interval(struct summary *summary);
// Lets go of the unwinder's stacks.
void summary_forget_stacks(struct summary *summary);
void summary_free(struct summary *summary);

// A suffix that keeps apart keys that were cut to the same text; nothing if none was cut.
void summary_mark_cut(struct sink *sink, const struct hit *hit);
