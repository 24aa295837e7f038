// Packs hits into the bytes of a block. A block needs no other one to be read.
#pragma once

#include "recording/block.h"
#include "recording/hit.h"

struct hit_encoder;

struct hit_encoder *hit_encoder_new(void);
void hit_encoder_free(struct hit_encoder *encoder);
void hit_encoder_add(struct hit_encoder *encoder, const struct recorded_site *site,
		     const struct recorded_hit *hit);
// Adds the first hit, and those after it until the block has its most hits or one has a time from
// `due_ns` on. All get these flags. Returns how many it has added.
size_t hit_encoder_add_bare(struct hit_encoder *encoder, const struct bare_hit *hits, size_t count,
			    uint32_t flags, uint64_t due_ns);
// A full block must be finished before more is added.
bool hit_encoder_is_full(const struct hit_encoder *encoder);
uint32_t hit_encoder_count(const struct hit_encoder *encoder);
// Sets the block's count of hits and its times, and starts the next one. The bytes are valid until
// the next call.
struct wire hit_encoder_finish(struct hit_encoder *encoder, struct block *block);
