// The times of hits, on the clock that --time asks for. Records carry CLOCK_MONOTONIC, which keeps
// its distance from the wall clock until that is set or the machine sleeps.
#pragma once

#include "common/clock.h"
#include "common/sink.h"
#include "output/options.h"

enum { TIMESTAMP_PART_MAX = 32, TIMESTAMP_MAX = 4 * TIMESTAMP_PART_MAX };

// One instant on both clocks.
struct anchor {
	uint64_t time_ns, unix_ns;
};

// What takes the place of this machine's clocks while recordings are read.
struct replayed_run {
	const uint64_t *now_ns;
	VEC(struct anchor) anchors;
	bool is_cut;
	uint64_t damaged_blocks;
};

struct timestamps {
	enum time_style style;
	const uint64_t *replayed_ns; // or NULL
	VEC(struct anchor) anchors;  // the start, then each step of the wall clock
	uint64_t checked_ns;	     // when the clocks were last compared
	int64_t namespace_ns;	     // how far a time namespace has moved our monotonic clock
	// The text around the fraction stays the same for a second.
	uint64_t second_ns;
	char before[TIMESTAMP_PART_MAX], after[TIMESTAMP_PART_MAX];
	size_t before_length, after_length;
};

void timestamps_init(struct timestamps *timestamps, enum time_style style);
void timestamps_init_replayed(struct timestamps *timestamps, enum time_style style,
			      const struct replayed_run *run);
void timestamps_free(struct timestamps *timestamps);

// Compares the clocks, and returns the present time on the records' clock.
uint64_t timestamps_check(struct timestamps *timestamps);
// Takes a reading of both clocks. A step counts from the reading before it.
void timestamps_take_reading(struct timestamps *timestamps, struct anchor reading);

// Call for each record. It reads the clocks once for each batch of them.
static inline void timestamps_advance(struct timestamps *timestamps, uint64_t time_ns)
{
	if (time_ns > timestamps->checked_ns)
		timestamps_check(timestamps);
}

uint64_t timestamps_unix_ns(const struct timestamps *timestamps, uint64_t time_ns);
// These need TIMESTAMP_MAX bytes. The second writes the value of time_ns, and then the member that
// the style adds.
char *timestamps_text(char *out, struct timestamps *timestamps, uint64_t time_ns);
char *timestamps_json(char *out, struct timestamps *timestamps, uint64_t time_ns);
// The members of the JSON summary that tie time_ns to the wall clock, each with its comma.
void timestamps_write_anchors(struct sink *sink, const struct timestamps *timestamps);
