// Hits and spans, one a line, as text or JSON. This is the hot path of streaming.
#pragma once

#include "output/values.h"

struct lines *lines_new(const struct query *query, struct sink *sink);
void lines_write(struct lines *lines, const struct hit *hit);
void lines_free(struct lines *lines);
