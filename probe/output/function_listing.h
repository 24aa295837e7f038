// What `list` shows of functions: a line of text for each, or a JSON object for each breakpoint.
#pragma once

#include "common/sink.h"
#include "source/site.h"

// A zeroed one with these three members set is ready.
struct function_listing {
	struct sink *sink;
	const char *path;
	bool is_json;

	bool has_heading;
	char *function; // whose lines are being gathered; or NULL
	struct function_line {
		char *probe, *arguments;
		size_t site_count, inlined_count, stepped_count;
	} lines[2]; // of its entry and its return
};

// The sites of one function come together, with their arguments described.
void function_listing_add(struct function_listing *listing, const struct site *site);
void function_listing_finish(struct function_listing *listing);
