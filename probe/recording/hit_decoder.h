// Takes the hits out of the bytes of a block, which it does not trust.
#pragma once

#include "recording/block.h"
#include "recording/contents.h"
#include "recording/hit.h"

// A zeroed one has no hits left.
struct hit_decoder {
	struct recorded_hit hit; // the last one
	uint32_t hits_left;

	const struct contents *contents;
	uint64_t first_ns, last_ns, time_ns;
	struct wire times, rows;
	struct recorded_thread *thread;
	VEC(struct recorded_thread) threads;
	VEC(struct recorded_text) texts;
	struct last_values last;
};

// The hits point into `raw`.
void hit_decoder_start(struct hit_decoder *decoder, const struct contents *contents,
		       const struct block *block, const char *raw);
// Needs hits_left. Returns false if the bytes are bad.
bool hit_decoder_next(struct hit_decoder *decoder);
void hit_decoder_free(struct hit_decoder *decoder);
