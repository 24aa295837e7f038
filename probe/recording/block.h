// A recording is a file header and then blocks, each compressed and checksummed by itself.
// docs/recording-format.md describes every byte; a later release must still read them all.
#pragma once

#include "common/memory.h"

#include <stdint.h>

#define RECORDING_MAGIC "\x89usdtprobe\r\n"
#define BLOCK_MAGIC \
	"\x89"      \
	"BLOCK\r\n"

enum {
	RECORDING_VERSION = 1,
	RECORDING_MAGIC_SIZE = sizeof RECORDING_MAGIC - 1,
	RECORDING_HEADER_SIZE = RECORDING_MAGIC_SIZE + 4,
	BLOCK_MAGIC_SIZE = sizeof BLOCK_MAGIC - 1,
	BLOCK_HEADER_SIZE = 72,
	// Limits of the format, which bound what a reader allocates.
	BLOCK_RAW_MAX = 16 << 20,
	BLOCK_STORED_MAX = 17 << 20,
	BLOCK_HITS_MAX = 1 << 16,
	BLOCK_TEXTS_MAX = 1 << 16,
};

// A reader passes over other kinds.
enum block_kind {
	BLOCK_CONTENTS = 1,
	BLOCK_HITS = 2,
	BLOCK_HOLE = 3, // --last has let the hits between its neighbours expire
};

struct block {
	uint64_t recording_id; // random, and the same throughout a file
	uint32_t kind, hit_count;
	uint32_t stored_size, raw_size;
	uint64_t first_ns, last_ns; // the earliest and the latest of its hits
	uint64_t hits_before;	    // in the file
	uint64_t lost;		    // while it was being filled
	uint32_t checksum;	    // of the stored bytes
};

void recording_header_write(char header[RECORDING_HEADER_SIZE]);
// Returns the version, or -EINVAL if this is no recording.
int64_t recording_header_read(const char header[RECORDING_HEADER_SIZE]);

void block_header_write(char header[BLOCK_HEADER_SIZE], const struct block *block);
// False unless the header is intact, and within the limits.
bool block_header_read(struct block *block, const char header[BLOCK_HEADER_SIZE]);
uint32_t block_checksum(const void *bytes, size_t size);

// zstd's working memory, which is made on first use. A zeroed one is ready.
struct codec {
	struct ZSTD_CCtx_s *compressor;
	struct ZSTD_DCtx_s *decompressor;
};

// Sets the block's sizes and checksum. Returns room for the header and then the stored bytes, to
// free; or NULL if memory has run out.
char *block_compress(struct codec *codec, struct block *block, const void *raw, size_t size);
// Whether the stored bytes have made exactly block->raw_size.
bool block_decompress(struct codec *codec, const struct block *block, const void *stored,
		      void *raw);
void codec_free(struct codec *codec);
