// What a question has come to so far, and the ways to write that.
#pragma once

#include "output/summary.h"
#include "output/timestamps.h"
#include "output/values.h"
#include "record/totals.h"

struct gaps;

struct view {
	const struct question *question;
	row_list rows;	   // in the order of --sort; none for a question that streams
	size_t row_count;  // before --top
	uint64_t streamed; // hits or spans, since the start
	const struct summary_row *keyless;
	struct totals totals;
};

// All questions at one moment.
struct views {
	struct view *items;
	size_t count;
	const struct output_options *options;
	struct timestamps *timestamps;
	const struct gaps *gaps;
	uint64_t time_ns, elapsed_ns; // the moment, and how long ago the one before was
};

typedef void views_writer(struct sink *sink, const struct views *views);
views_writer text_write_views, json_write_views, folded_write_views, svg_write_views,
	prometheus_write_views;
