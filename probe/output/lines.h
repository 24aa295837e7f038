// Hits and spans, one a line, as text or JSON. This is the hot path of streaming.
#pragma once

#include "output/timestamps.h"
#include "output/trees.h"
#include "output/values.h"

// What is to be written, and how.
struct lines_setup {
	const question_list *questions;
	const struct question
		*only; // whose narrow panel this is; NULL for the hits of all questions
	const struct schema *schemas;
	const struct output_options *options;
	struct timestamps *timestamps;
};

struct lines *lines_new(const struct lines_setup *setup, struct sink *sink);
// `place` is NULL unless the hit is a span in a tree.
void lines_write(struct lines *lines, const struct hit *hit, const struct tree_place *place);
// The next line of text gets the heading again.
void lines_repeat_heading(struct lines *lines);
void lines_free(struct lines *lines);
