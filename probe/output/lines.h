// Hits and spans, one a line, as text or JSON. This is the hot path of streaming.
#pragma once

#include "output/timestamps.h"
#include "output/values.h"

struct lines *lines_new(const struct query *query, const struct site *sites, struct sink *sink,
			struct timestamps *timestamps);
void lines_write(struct lines *lines, const struct hit *hit);
void lines_free(struct lines *lines);
