// The questions' series in Prometheus's text format, with totals since the start.
#pragma once

#include "output/series.h"

struct gaps;

// Any thread may call it while the gaps grow.
void prometheus_write_series(struct sink *sink, const struct series_set *sets, size_t count,
			     const struct gaps *gaps);
void prometheus_write_seconds(struct sink *sink, const char *name, const char *labels, uint64_t ns);
