// The files of -r, on one clock: that of the one that starts first. The others are moved onto it by
// the wall clock.
#pragma once

#include "recording/reader.h"

enum { RECORDINGS_MAX = 256 };

// A zeroed one has no files.
struct recordings {
	VEC(struct recording *) files;
	uint64_t start_ns, end_ns; // of them all
	uint64_t from_ns, to_ns;   // the part that is wanted, which is all at first
	clock_reading_list clock;  // the start, then each step of the wall clock
	struct gaps gaps;
	bool all_have_stacks, all_have_cpu_times, all_have_sleeps;
};

// The paths must outlive them. Close them in any case.
int recordings_open(struct recordings *recordings, const char *const *paths, size_t count);
void recordings_close(struct recordings *recordings);
// Another thread can read the same hits through a copy, which must be closed first.
void recordings_copy(struct recordings *copy, const struct recordings *recordings);
void recordings_close_copy(struct recordings *copy);

// Starts to read the wanted part of one of the files.
void recordings_rewind(const struct recordings *recordings, struct recording *file);
// From the file's own clock to the wall clock, when it starts.
uint64_t recording_wall_offset(const struct recording *file);

// How many hits were lost while the wanted part was recorded, up to that time.
uint64_t recordings_lost(const struct recordings *recordings, uint64_t until_ns);
// The same, and those in damaged blocks.
uint64_t recordings_missing(const struct recordings *recordings, uint64_t until_ns);
// When the wall clock showed this time; 0 if that was before the clock of the hits began.
uint64_t recordings_time_at(const struct recordings *recordings, uint64_t unix_ns);
