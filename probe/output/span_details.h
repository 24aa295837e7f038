// What the line of a span has after its arguments.
#pragma once

#include "output/trees.h"
#include "output/values.h"

// `place` is NULL unless the span is in a tree.
void span_details_json(struct sink *sink, const struct question *question, const struct hit *hit,
		       const struct tree_place *place);
// It ends the line, and adds those of the sleeps.
void span_details_text(struct sink *sink, const struct question *question, const struct hit *hit,
		       const struct tree_place *place);
