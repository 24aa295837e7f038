// The rows of one question, gathered from the step machine's table or from hits.
#pragma once

#include "common/index.h"
#include "output/extras.h"
#include "output/histogram.h"
#include "output/sleep_sums.h"
#include "query/question.h"
#include "record/key.h"

struct summary_row {
	wide_int sum;
	uint64_t count;
	uint64_t viewed_count, recent_count; // at the last view, and between the last two
	wide_int *extras; // the sums of as many as its schema has, or NULL while all are 0; see
			  // enum extra
	histogram buckets;
	struct sleep_sums *sleeps;
	unsigned generation; // of the last harvest in which its key was announced
	bool is_dropped;
	struct tuple key; // its values follow the row
};

static inline struct amounts row_amounts(const struct summary_row *row)
{
	return (struct amounts){ row->sum, row->extras };
}

typedef VEC(struct summary_row *) row_list;

struct summary {
	const struct question *question;
	size_t extra_count;
	bool is_cumulative; // or else each interval starts afresh
	row_list rows;	    // in order of arrival
	// The hits that are in no row: they found no room, or their question streams.
	struct summary_row keyless;
	struct index row_index;
	struct index aliases;	// from the step machine's hash of a key to its row
	size_t lasting_aliases; // those that summary_forget_stacks had to keep
	unsigned generation;
	size_t carried_rows; // from the last interval, which take no room from this one
	struct sleep_room sleep_room;
	uint64_t hits_in_rows, hits_without_room;
};

void summary_init(struct summary *summary, const struct question *question, bool is_cumulative);
// A record announces a key that is counted in the table, or is itself counted here.
void summary_take_hit(struct summary *summary, const struct hit *hit);
void summary_take_row(struct summary *summary, const struct row_key *key, const struct row *row);
// Counts a hit or a span of a question that streams.
void summary_take_streamed(struct summary *summary, const struct hit *hit);
// Call these two before the step machine's tables are swapped, and after the old one is read.
void summary_start_harvest(struct summary *summary);
void summary_end_harvest(struct summary *summary);
// What makes a row with hits larger than another in this order. A mean is scaled up, and keys all
// measure 0.
wide_int summary_measure(const struct summary_row *row, enum row_order order);
// The rows that have hits, in the question's order, up to `most` of them; 0 is no limit. The list
// is the caller's to vec_free. `row_count` is how many there are in all.
row_list summary_rows(struct summary *summary, size_t most, size_t *row_count);
// Call after a harvest, once the rows were written.
void summary_start_interval(struct summary *summary);
// Lets go of the unwinder's stacks.
void summary_forget_stacks(struct summary *summary);
void summary_free(struct summary *summary);
