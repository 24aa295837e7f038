// Reads one recording, which may be cut, damaged or hostile.
#pragma once

#include "recording/hit_decoder.h"
#include "recording/sleeps.h"

// An intact block of hits.
struct found_block {
	struct block block;
	uint64_t offset; // of its stored bytes
	bool follows_gap;
};

struct recording {
	const char *path;
	uint64_t size, id;
	struct contents contents;
	VEC(struct found_block) blocks;
	uint64_t start_ns, end_ns;
	uint64_t shift_ns;		       // to add to its times; see recordings.h
	bool is_cut;			       // it does not end as a finished recording does
	uint64_t hole_count;		       // where --last has let hits expire
	uint64_t damaged_blocks, damaged_hits; // the second is what is known to have been in them

	int fd, error;
	struct codec codec;
	char *stored, *raw;
	size_t stored_room, raw_room;
	// Where the reading is.
	size_t next_block;
	uint64_t from_ns, to_ns;
	bool is_after_gap;
	struct hit_decoder decoder;
	struct recorded_stacks stacks;
	// Two for each text of the block, without lines and with them; NULL until they are decoded.
	VEC(const struct stack *) block_stacks;
	size_t block_sleep_bytes; // that have been decoded
};

// It checks every block, and says nothing of those that are damaged. Close it in any case.
int recording_open(struct recording *recording, const char *path);
void recording_close(struct recording *recording);
// Another thread can read the same hits through a copy, which must be closed first.
void recording_copy(struct recording *copy, const struct recording *recording);
void recording_close_copy(struct recording *copy);

// Starts to read the hits from `from_ns` on and before `to_ns`, on the recording's own clock.
void recording_rewind(struct recording *recording, uint64_t from_ns, uint64_t to_ns);
// NULL at the end, and after a failure, which sets `error`. The hit is valid until the next call.
const struct recorded_hit *recording_next(struct recording *recording);
// That of the last hit, which lives as long as the recording. It may set `error`.
const struct stack *recording_stack(struct recording *recording, bool has_lines);
// Fills the empty list with the sleeps of the last hit, whose stacks are likewise.
void recording_sleeps(struct recording *recording, bool has_lines, sleep_list *sleeps);
