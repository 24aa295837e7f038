#include "recording/block.h"

#include <endian.h>
#include <libdeflate.h>
#include <string.h>
#include <zstd.h>

// Higher levels gain little, and take the CPU from the traced program.
enum { COMPRESSION_LEVEL = 1 };
// In a flood of small hits, even that level takes a quarter of the recorder's time. This one takes
// a fifth as long, and leaves about two bytes of each hit.
enum { FLOOD_LEVEL = -200, FLOOD_HIT_NS = 250, SMALL_HIT_SIZE = 12 };

// All numbers are little-endian.
struct stored_header {
	char magic[BLOCK_MAGIC_SIZE];
	uint64_t recording_id;
	uint32_t kind, hit_count, stored_size, raw_size;
	uint64_t first_ns, last_ns, hits_before, lost;
	uint32_t checksum, header_checksum;
};

_Static_assert(sizeof(struct stored_header) == BLOCK_HEADER_SIZE, "it has no padding");

void recording_header_write(char header[RECORDING_HEADER_SIZE])
{
	uint32_t version = htole32(RECORDING_VERSION);

	memcpy(mempcpy(header, RECORDING_MAGIC, RECORDING_MAGIC_SIZE), &version, sizeof version);
}

int64_t recording_header_read(const char header[RECORDING_HEADER_SIZE])
{
	uint32_t version;

	if (memcmp(header, RECORDING_MAGIC, RECORDING_MAGIC_SIZE) != 0)
		return -EINVAL;
	memcpy(&version, header + RECORDING_MAGIC_SIZE, sizeof version);
	return le32toh(version);
}

uint32_t block_checksum(const void *bytes, size_t size)
{
	return libdeflate_crc32(0, bytes, size);
}

static uint32_t header_checksum(const struct stored_header *stored)
{
	return htole32(block_checksum(stored, offsetof(struct stored_header, header_checksum)));
}

void block_header_write(char header[BLOCK_HEADER_SIZE], const struct block *block)
{
	struct stored_header stored = { .recording_id = htole64(block->recording_id),
					.kind = htole32(block->kind),
					.hit_count = htole32(block->hit_count),
					.stored_size = htole32(block->stored_size),
					.raw_size = htole32(block->raw_size),
					.first_ns = htole64(block->first_ns),
					.last_ns = htole64(block->last_ns),
					.hits_before = htole64(block->hits_before),
					.lost = htole64(block->lost),
					.checksum = htole32(block->checksum) };

	memcpy(stored.magic, BLOCK_MAGIC, sizeof stored.magic);
	stored.header_checksum = header_checksum(&stored);
	memcpy(header, &stored, sizeof stored);
}

bool block_header_read(struct block *block, const char header[BLOCK_HEADER_SIZE])
{
	struct stored_header stored;

	memcpy(&stored, header, sizeof stored);
	*block = (struct block){ .recording_id = le64toh(stored.recording_id),
				 .kind = le32toh(stored.kind),
				 .hit_count = le32toh(stored.hit_count),
				 .stored_size = le32toh(stored.stored_size),
				 .raw_size = le32toh(stored.raw_size),
				 .first_ns = le64toh(stored.first_ns),
				 .last_ns = le64toh(stored.last_ns),
				 .hits_before = le64toh(stored.hits_before),
				 .lost = le64toh(stored.lost),
				 .checksum = le32toh(stored.checksum) };
	return !memcmp(stored.magic, BLOCK_MAGIC, sizeof stored.magic) &&
	       stored.header_checksum == header_checksum(&stored) &&
	       block->stored_size <= BLOCK_STORED_MAX && block->raw_size <= BLOCK_RAW_MAX &&
	       block->hit_count <= BLOCK_HITS_MAX && block->first_ns <= block->last_ns &&
	       block->last_ns <= INT64_MAX;
}

static int level_for(const struct block *block, size_t size)
{
	bool is_flood =
		block->last_ns - block->first_ns < (uint64_t)block->hit_count * FLOOD_HIT_NS;

	return is_flood && size <= (size_t)block->hit_count * SMALL_HIT_SIZE ? FLOOD_LEVEL
									     : COMPRESSION_LEVEL;
}

char *block_compress(struct codec *codec, struct block *block, const void *raw, size_t size)
{
	size_t room = ZSTD_compressBound(size), stored_size;
	char *bytes;

	if (!codec->compressor && !(codec->compressor = ZSTD_createCCtx()))
		return NULL;
	bytes = xreallocarray(NULL, 1, BLOCK_HEADER_SIZE + room);
	stored_size = ZSTD_compressCCtx(codec->compressor, bytes + BLOCK_HEADER_SIZE, room, raw,
					size, level_for(block, size));
	if (ZSTD_isError(stored_size)) {
		free(bytes);
		return NULL;
	}
	block->raw_size = size;
	block->stored_size = stored_size;
	block->checksum = block_checksum(bytes + BLOCK_HEADER_SIZE, stored_size);
	return xreallocarray(bytes, 1, BLOCK_HEADER_SIZE + stored_size);
}

// In one call, zstd needs no window, whatever size the frame asks for.
bool block_decompress(struct codec *codec, const struct block *block, const void *stored, void *raw)
{
	codec->decompressor = codec->decompressor ?: ZSTD_createDCtx();
	return codec->decompressor &&
	       ZSTD_decompressDCtx(codec->decompressor, raw, block->raw_size, stored,
				   block->stored_size) == block->raw_size;
}

void codec_free(struct codec *codec)
{
	ZSTD_freeCCtx(codec->compressor);
	ZSTD_freeDCtx(codec->decompressor);
}
