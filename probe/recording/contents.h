// All that a recording says of itself. It is written whole whenever it has changed, and the last
// copy that is intact counts.
#pragma once

#include "common/clock.h"
#include "recording/site.h"
#include "target/gaps.h"

// One instant on the clock of the hits and on the wall clock.
struct clock_reading {
	uint64_t time_ns, unix_ns;
};

typedef VEC(struct clock_reading) clock_reading_list;

struct contents {
	// Any of these may be NULL.
	char *writer; // the release of usdtprobe
	char *host, *machine, *boot_id;
	char *command; // that has made the recording
	char *filter;  // its --if
	char *needs;   // something that only a later release can read

	uint32_t string_max;
	bool has_stacks, has_lines, has_cpu_times, has_sleeps;
	uint64_t start_ns, end_ns; // the second is 0 while more is to come
	clock_reading_list clock;  // the start, then each step of the wall clock
	struct gaps gaps;
	VEC(struct recorded_site *) sites; // a hit names its site by the index here
	struct recorded_types types;
};

// The gaps are apart, as those of a run belong to another thread until they are closed.
void contents_encode(struct sink *message, const struct contents *contents,
		     const struct gaps *gaps);
// Fails, and says nothing, if the message is bad or takes too much memory. Free it in any case.
int contents_decode(struct contents *contents, struct wire message);
// Adds a site from its message. NULL on the same failures.
struct recorded_site *contents_add_site(struct contents *contents, struct wire message);
void contents_free(struct contents *contents);
