// Prometheus's text format.
#pragma once

#include "common/sink.h"

// `type` is "counter", "gauge" or "histogram". All samples of the family must follow.
void prometheus_family(struct sink *sink, const char *family, const char *type, const char *help);

// A series' labels are put together in a memory sink, as name="value",...
void prometheus_label(struct sink *labels, const char *name, const char *value);
// For a value that comes in parts. Write them between these two calls, with ESCAPE_LABEL.
void prometheus_start_label(struct sink *labels, const char *name);
void prometheus_end_label(struct sink *labels);

// Writes a sample's line up to its value. `bound` is a bucket's "le", or NULL.
void prometheus_start_sample(struct sink *sink, const char *name, const char *labels,
			     const char *bound);
void prometheus_sample(struct sink *sink, const char *name, const char *labels, uint64_t value);
