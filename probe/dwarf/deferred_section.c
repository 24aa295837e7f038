#include "dwarf/deferred_section.h"

#include "common/memory.h"

#include <libdeflate.h>
#include <limits.h>
#include <sys/mman.h>

enum { CHUNK_SIZE = 1 << 18 };

bool deferred_section_open(struct deferred_section *deferred, Elf *elf, Elf_Scn *section)
{
	size_t header_size = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Chdr compression;
	GElf_Shdr header;
	void *memory;

	if (deferred->data || !data || data->d_size > UINT_MAX || !gelf_getshdr(section, &header) ||
	    !gelf_getchdr(section, &compression) || compression.ch_type != ELFCOMPRESS_ZLIB)
		return false;
	memory = mmap(NULL, compression.ch_size, PROT_READ | PROT_WRITE,
		      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (memory == MAP_FAILED)
		return false;
	*deferred = (struct deferred_section){ data, compression.ch_size,
					       .stream = { .next_in = (Bytef *)data->d_buf +
								      header_size,
							   .avail_in = data->d_size - header_size,
							   .next_out = memory } };
	deferred->is_damaged = inflateInit(&deferred->stream) != Z_OK;
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	gelf_update_shdr(section, &header);
	data->d_buf = memory;
	data->d_size = deferred->size;
	return true;
}

void deferred_section_close(struct deferred_section *deferred)
{
	if (!deferred->data)
		return;
	inflateEnd(&deferred->stream);
	munmap(deferred->data->d_buf, deferred->size);
}

// libdeflate is three times as fast as zlib, but cannot stop halfway.
static void inflate_all(struct deferred_section *deferred)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	const z_stream *stream = &deferred->stream;

	madvise(deferred->data->d_buf, deferred->size, MADV_POPULATE_WRITE);
	deferred->is_damaged |=
		!inflater || libdeflate_zlib_decompress(
				     inflater, stream->next_in - stream->total_in,
				     stream->total_in + stream->avail_in, deferred->data->d_buf,
				     deferred->size, NULL) != LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(inflater);
	deferred->kept_from = 0;
	deferred->kept_to = deferred->size;
}

static void inflate_chunk(struct deferred_section *deferred)
{
	z_stream *stream = &deferred->stream;
	bool is_kept = stream->total_out >= deferred->kept_from;
	int status;

	stream->next_out = (Bytef *)deferred->data->d_buf + (is_kept ? stream->total_out : 0);
	stream->avail_out = MIN(CHUNK_SIZE, deferred->size - stream->total_out);
	status = inflate(stream, Z_NO_FLUSH);
	deferred->is_damaged = stream->avail_out || (status != Z_OK && status != Z_STREAM_END);
	deferred->kept_to = stream->total_out;
}

void deferred_section_need(struct deferred_section *deferred, uint64_t start, uint64_t end)
{
	if (!deferred->data)
		return;
	end = MIN(end, deferred->size);
	// Only the first request throws anything away, so nothing is inflated more than twice.
	if (!deferred->kept_to)
		deferred->kept_from = MIN(start, end) / CHUNK_SIZE * CHUNK_SIZE;
	if (start < deferred->kept_from ||
	    (!start && end == deferred->size && deferred->kept_to < end))
		inflate_all(deferred);
	while (!deferred->is_damaged && deferred->kept_to < end)
		inflate_chunk(deferred);
	deferred->data->d_size = deferred->is_damaged ? 0 : deferred->kept_to;
}
