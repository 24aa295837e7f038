// Where answers go, and in what form.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum format {
	FORMAT_TEXT,
	FORMAT_JSON,
	FORMAT_TRACE,
	FORMAT_FOLDED,
	FORMAT_SVG,
	FORMAT_PROMETHEUS
};

enum time_style { TIME_MONOTONIC, TIME_WALL, TIME_ELAPSED };

struct output_options {
	enum format format;
	enum time_style time_style;
	const char *path;     // NULL for stdout
	uint64_t interval_ns; // between summaries; 0 for one at the end
	bool is_live;	      // on the full screen
	const char *listen;   // HOST:PORT, or NULL
	uint64_t expire_ns;   // of served series
	bool only_serves;     // summaries are not written
	size_t pid_digits;    // of the longest pid that is expected
};

static inline bool output_has_metrics(const struct output_options *options)
{
	return options->listen || options->format == FORMAT_PROMETHEUS;
}
