// Packs hits into the bytes of a block. A block needs no other one to be read.
#pragma once

#include "recording/block.h"
#include "recording/hit.h"

struct hit_encoder;

struct hit_encoder *hit_encoder_new(void);
void hit_encoder_free(struct hit_encoder *encoder);
// Returns whether the block is full, and must be finished before the next call.
bool hit_encoder_add(struct hit_encoder *encoder, const struct recorded_site *site,
		     const struct recorded_hit *hit);
uint32_t hit_encoder_count(const struct hit_encoder *encoder);
// Sets the block's count of hits and its times, and starts the next one. The bytes are valid until
// the next call.
struct wire hit_encoder_finish(struct hit_encoder *encoder, struct block *block);
