// The functions that were inlined at an address, and their places in the source, from DWARF.
#pragma once

#include "dwarf/debug_data.h"

struct source_frame {
	const char *symbol; // NULL for the function that the others were inlined into
	const char *file;   // NULL if it is unknown or not wanted
	unsigned line;
};

typedef VEC(struct source_frame) source_frame_list;

// A zeroed one has no DWARF.
struct source_frames {
	struct debug_data data;
	uint64_t head_hash;
	struct source_unit *units;
};

// The arguments are as for debug_data_open. Damage is reported, and leaves it without DWARF.
void source_frames_open(struct source_frames *source, int fd, const char *path, int root);
void source_frames_close(struct source_frames *source);
// Fills the empty list with at least one frame for a link-time address, innermost first. Their
// texts hold until the next call.
void source_frames_at(struct source_frames *source, uint64_t address, bool wants_lines,
		      source_frame_list *frames);
