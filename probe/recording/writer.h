// Writes a recording as its hits come, or keeps the last of them in memory until they are wanted.
#pragma once

#include "common/outfile.h"
#include "recording/contents.h"
#include "recording/hit_encoder.h"

enum { KEPT_BYTES_MAX = 256 << 20 };

struct writer_options {
	const char *path; // "-" is stdout
	bool replaces;	  // a file that is there already
	uint64_t last_ns; // with --last; else 0
};

struct writer {
	// For the caller to fill in. Set has_new_contents if it changes them later.
	struct contents contents;
	bool has_new_contents;
	const struct gaps *gaps;

	// What has become of the hits.
	uint64_t written, expired, unwritten;
	uint64_t file_size;
	int error; // the first failure, which has been said

	struct writer_options options;
	struct outfile file;
	bool has_started;
	uint64_t recording_id;
	struct codec codec;
	struct hit_encoder *encoder;
	uint64_t now_ns, lost;
	uint64_t block_due_ns; // 0 while no block is being filled
	bool needs_second_copy, has_said_too_large;
	// With --last, the blocks that wait, from the oldest on. So many of them are to be written.
	struct kept_block *kept;
	size_t kept_count, kept_size, due_count;
	uint64_t saved_until_ns;
	bool is_held;
	bool has_hole; // hits have expired since the last one that was written
};

// It only checks that the file can be made. writer_free is due in any case.
int writer_open(struct writer *writer, const struct writer_options *options);
// Makes the file. The first block does so too.
void writer_start(struct writer *writer);
// For writer_add.
void writer_start_block(struct writer *writer, uint64_t time_ns);
void writer_finish_block(struct writer *writer);

// The site is that of the hit.
static inline void writer_add(struct writer *writer, const struct recorded_site *site,
			      const struct recorded_hit *hit)
{
	if (hit->time_ns >= writer->block_due_ns)
		writer_start_block(writer, hit->time_ns);
	hit_encoder_add(writer->encoder, site, hit);
	if (hit_encoder_is_full(writer->encoder))
		writer_finish_block(writer);
}

void writer_add_bare(struct writer *writer, const struct bare_hit *hits, size_t count,
		     uint32_t flags);
// Notes that so many more hits were lost before they came here.
void writer_add_lost(struct writer *writer, uint64_t count);
// Writes what is due. All times are on the clock of the hits. Returns when to call it again.
uint64_t writer_advance(struct writer *writer, uint64_t now_ns);
// With --last, lets no hit expire until the next save.
void writer_hold(struct writer *writer);
// With --last, lets the calls of writer_advance write all that is kept now.
void writer_save(struct writer *writer, uint64_t now_ns);
// Writes the rest, and closes the file. Returns `error`.
int writer_finish(struct writer *writer, uint64_t now_ns);
void writer_free(struct writer *writer);
