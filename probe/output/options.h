// Where answers go, and in what form.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum format { FORMAT_TEXT, FORMAT_JSON, FORMAT_TRACE, FORMAT_FOLDED, FORMAT_PROMETHEUS };

enum time_style { TIME_MONOTONIC, TIME_WALL, TIME_ELAPSED };

struct output_options {
	enum format format;
	enum time_style time_style;
	const char *path;     // NULL for stdout
	uint64_t interval_ns; // between summaries; 0 for one at the end
	bool is_live;	      // on the full screen
	size_t pid_digits;    // of the longest pid that is expected
};
