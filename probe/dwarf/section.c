#include "dwarf/section.h"

#include "common/memory.h"
#include "common/thread.h"

#include <endian.h>
#include <fcntl.h>
#include <libdeflate.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <zlib.h>
#include <zstd.h>

// Debian 12's elf.h lacks this.
enum { COMPRESSION_ZSTD = 2 };

// A checkpoint is a copy of zlib's state, of 40 KB, from which inflating can go on.
enum { CHECKPOINT_SPACING = 8 * SECTION_CHUNK_SIZE, INFLATED_AT_ONCE_MAX = 512 << 10 };
enum { READ_AHEAD_MAX = 16 * SECTION_CHUNK_SIZE };

// A mapping from this offset lies past the end of any file, and so has no pages.
static const off_t PAST_THE_END = 1LL << 50;

enum chunk_state { CHUNK_ABSENT, CHUNK_PASSING, CHUNK_KEPT };

struct section {
	enum { SECTION_PLAIN, SECTION_INFLATED, SECTION_CHUNKED } kind;
	char *bytes;
	size_t size;
	_Atomic uint64_t passed_to;
	atomic_bool is_damaged;

	// The rest is for SECTION_CHUNKED.
	int fd;
	uint64_t stream_offset, stream_size; // of the compressed bytes in the file
	_Atomic uint8_t *chunk_states;
	LIST_ENTRY(section) link;

	pthread_mutex_t lock; // of the inflating
	z_stream cursor, *checkpoints;
	size_t checkpoint_count;
	uint32_t checksum;
	_Atomic uint64_t summed_size; // how far the cursor has ever come

	pthread_t reader; // that reads ahead
	sem_t has_moved;  // wakes it
	bool has_reader;
	atomic_bool is_closing;
};

static LIST_HEAD(, section) chunked_sections;
static pthread_mutex_t chunked_sections_lock = PTHREAD_MUTEX_INITIALIZER;

// Gives back the whole pages of a mapped file that lie within these bytes.
static void release_pages(const char *bytes, size_t size)
{
	size_t page = getpagesize(), skipped = -(uintptr_t)bytes % page;

	if (size > skipped)
		madvise((void *)(bytes + skipped), (size - skipped) / page * page, MADV_DONTNEED);
}

static size_t mapped_size(const struct section *section)
{
	return roundup(section->size, SECTION_CHUNK_SIZE);
}

// With NULL for the section's bytes, the kernel chooses the address.
static void *map_no_pages(const struct section *section, uint64_t offset, size_t size)
{
	return mmap(section->bytes ? section->bytes + offset : NULL, size, PROT_READ,
		    MAP_PRIVATE | (section->bytes ? MAP_FIXED : 0), section->fd,
		    PAST_THE_END + (off_t)offset);
}

// libdeflate is twice as fast as zlib, but cannot stop halfway.
static bool inflate_whole(struct section *section, uint32_t compression, const char *stream,
			  size_t stream_size)
{
	struct libdeflate_decompressor *inflater;
	bool is_whole;

	if (compression == COMPRESSION_ZSTD)
		return ZSTD_decompress(section->bytes, section->size, stream, stream_size) ==
		       section->size;
	inflater = libdeflate_alloc_decompressor();
	is_whole = inflater &&
		   libdeflate_zlib_decompress(inflater, stream, stream_size, section->bytes,
					      section->size, NULL) == LIBDEFLATE_SUCCESS;
	libdeflate_free_decompressor(inflater);
	return is_whole;
}

static void open_inflated(struct section *section, uint32_t compression, const char *stream,
			  size_t stream_size)
{
	section->kind = SECTION_INFLATED;
	section->bytes = xcalloc(1, section->size);
	section->is_damaged = !inflate_whole(section, compression, stream, stream_size);
	release_pages(stream, stream_size);
}

// The stream is read and not mapped: the handler of SIGBUS must not raise another.
static bool open_chunked(struct section *section, int fd)
{
	if ((section->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return false;

	void *bytes = map_no_pages(section, 0, mapped_size(section));
	if (bytes == MAP_FAILED) {
		close(section->fd);
		return false;
	}
	section->kind = SECTION_CHUNKED;
	section->bytes = bytes;
	section->chunk_states = xcalloc(howmany(section->size, SECTION_CHUNK_SIZE), 1);
	section->checkpoints =
		xcalloc(howmany(section->size, CHECKPOINT_SPACING), sizeof(z_stream));
	pthread_mutex_init(&section->lock, NULL);
	sem_init(&section->has_moved, 0, 0);
	section->checksum = libdeflate_adler32(0, NULL, 0);
	// zlib would sum a chunk each time that it is inflated, and ten times as slowly.
	section->is_damaged = inflateInit(&section->cursor) != Z_OK ||
			      inflateValidate(&section->cursor, false) != Z_OK;
	pthread_mutex_lock(&chunked_sections_lock);
	LIST_INSERT_HEAD(&chunked_sections, section, link);
	pthread_mutex_unlock(&chunked_sections_lock);
	return true;
}

struct section *section_open(Elf *elf, Elf_Scn *scn, int fd)
{
	size_t header_size = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	struct section *section = xcalloc(1, sizeof *section);
	Elf_Data *data = elf_getdata(scn, NULL);
	const char *file = elf_rawfile(elf, NULL);
	GElf_Chdr compression;
	GElf_Shdr header;

	if (!data || !file || !gelf_getshdr(scn, &header) ||
	    (header.sh_flags & SHF_COMPRESSED && !gelf_getchdr(scn, &compression))) {
		section->is_damaged = true;
		return section;
	}
	if (!(header.sh_flags & SHF_COMPRESSED)) {
		section->bytes = (char *)file + header.sh_offset;
		section->size = header.sh_size;
		return section;
	}
	if (compression.ch_type != ELFCOMPRESS_ZLIB && compression.ch_type != COMPRESSION_ZSTD) {
		free(section);
		return NULL;
	}
	section->size = compression.ch_size;
	section->stream_offset = header.sh_offset + header_size;
	section->stream_size = header.sh_size - header_size;
	if (compression.ch_type == COMPRESSION_ZSTD || section->size <= INFLATED_AT_ONCE_MAX ||
	    !open_chunked(section, fd))
		open_inflated(section, compression.ch_type, file + section->stream_offset,
			      section->stream_size);
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	gelf_update_shdr(scn, &header);
	data->d_buf = section->bytes;
	data->d_size = section->size;
	return section;
}

void section_close(struct section *section)
{
	if (section->has_reader) {
		section->is_closing = true;
		sem_post(&section->has_moved);
		pthread_join(section->reader, NULL);
	}
	if (section->kind == SECTION_INFLATED)
		free(section->bytes);
	if (section->kind == SECTION_CHUNKED) {
		pthread_mutex_lock(&chunked_sections_lock);
		LIST_REMOVE(section, link);
		pthread_mutex_unlock(&chunked_sections_lock);
		munmap(section->bytes, mapped_size(section));
		close(section->fd);
		inflateEnd(&section->cursor);
		for (size_t i = 0; i < section->checkpoint_count; i++)
			inflateEnd(&section->checkpoints[i]);
		free(section->checkpoints);
		free((void *)section->chunk_states);
	}
	free(section);
}

size_t section_size(const struct section *section)
{
	return section->size;
}

void section_read_to_end(const struct section *section)
{
	if (section->kind == SECTION_CHUNKED && section->summed_size < section->size)
		(void)((const volatile char *)section->bytes)[section->size - 1];
}

bool section_is_damaged(const struct section *section)
{
	return section->is_damaged;
}

static uint64_t chunk_start(uint64_t offset)
{
	return offset / SECTION_CHUNK_SIZE * SECTION_CHUNK_SIZE;
}

static size_t chunk_size_at(const struct section *section, uint64_t offset)
{
	return MIN(SECTION_CHUNK_SIZE, section->size - offset);
}

static size_t read_stream(const struct section *section, void *to, size_t size, uint64_t offset)
{
	ssize_t got = pread(section->fd, to, MIN(size, section->stream_size - offset),
			    (off_t)(section->stream_offset + offset));

	return MAX(got, 0);
}

// The stream ends with its checksum.
static bool has_right_checksum(const struct section *section)
{
	uint32_t stated;

	return read_stream(section, &stated, sizeof stated,
			   section->cursor.total_in - sizeof stated) == sizeof stated &&
	       be32toh(stated) == section->checksum;
}

// Inflates the chunk at the cursor.
static bool inflate_next(struct section *section, char *to)
{
	z_stream *cursor = &section->cursor;
	uint64_t offset = cursor->total_out;
	size_t size = chunk_size_at(section, offset);
	bool is_last = offset + size == section->size;
	unsigned char input[16 << 10];
	int status = Z_OK;

	if (offset == section->checkpoint_count * CHECKPOINT_SPACING &&
	    inflateCopy(&section->checkpoints[section->checkpoint_count++], cursor) != Z_OK)
		return false;
	cursor->next_out = (unsigned char *)to;
	cursor->avail_out = size;
	while (status == Z_OK && (cursor->avail_out || is_last)) {
		cursor->next_in = input;
		cursor->avail_in = read_stream(section, input, sizeof input, cursor->total_in);
		status = inflate(cursor, Z_NO_FLUSH);
	}
	cursor->next_in = NULL;
	if (offset == section->summed_size) {
		section->checksum = libdeflate_adler32(section->checksum, to, size);
		section->summed_size += size;
	}
	return is_last ? status == Z_STREAM_END && !cursor->avail_out && has_right_checksum(section)
		       : status == Z_OK;
}

// The chunks on the way are inflated into the same memory.
static bool inflate_chunk(struct section *section, uint64_t offset, char *to)
{
	z_stream *cursor = &section->cursor;

	if (section->checkpoint_count) {
		z_stream *nearest = &section->checkpoints[MIN(offset / CHECKPOINT_SPACING,
							      section->checkpoint_count - 1)];

		if ((cursor->total_out > offset || cursor->total_out < nearest->total_out) &&
		    (inflateEnd(cursor) != Z_OK || inflateCopy(cursor, nearest) != Z_OK))
			return false;
	}
	while (cursor->total_out <= offset)
		if (!inflate_next(section, to))
			return false;
	return true;
}

static struct section *find_chunked(const char *address)
{
	struct section *section;

	pthread_mutex_lock(&chunked_sections_lock);
	section = LIST_FIRST(&chunked_sections);
	while (section && (uintptr_t)address - (uintptr_t)section->bytes >= mapped_size(section))
		section = LIST_NEXT(section, link);
	pthread_mutex_unlock(&chunked_sections_lock);
	return section;
}

// A chunk is moved into its place only when it is whole, as another thread may be reading there.
static bool supply_chunk(struct section *section, uint64_t offset)
{
	_Atomic uint8_t *state = &section->chunk_states[offset / SECTION_CHUNK_SIZE];
	char *chunk;

	if (*state != CHUNK_ABSENT)
		return true;
	chunk = mmap(NULL, SECTION_CHUNK_SIZE, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (chunk == MAP_FAILED)
		return false;
	if (!section->is_damaged && !inflate_chunk(section, offset, chunk)) {
		section->is_damaged = true;
		memset(chunk, 0, SECTION_CHUNK_SIZE);
	}
	*state = offset < section->passed_to ? CHUNK_KEPT : CHUNK_PASSING;
	if (mremap(chunk, SECTION_CHUNK_SIZE, SECTION_CHUNK_SIZE, MREMAP_MAYMOVE | MREMAP_FIXED,
		   section->bytes + offset) == MAP_FAILED) {
		munmap(chunk, SECTION_CHUNK_SIZE);
		*state = CHUNK_ABSENT;
		return false;
	}
	return true;
}

// The signal comes from a read of DWARF, so this never interrupts the allocator or itself.
bool section_supply_chunk(void *address)
{
	struct section *section = find_chunked(address);
	bool is_supplied;

	if (!section)
		return false;
	pthread_mutex_lock(&section->lock);
	is_supplied = supply_chunk(section, chunk_start((char *)address - section->bytes));
	pthread_mutex_unlock(&section->lock);
	return is_supplied;
}

static bool supply_next_chunk(struct section *section)
{
	bool is_supplied;

	pthread_mutex_lock(&section->lock);
	is_supplied =
		section->summed_size < section->size && supply_chunk(section, section->summed_size);
	pthread_mutex_unlock(&section->lock);
	return is_supplied;
}

static void *read_ahead(void *context)
{
	struct section *section = context;

	while (!section->is_closing && !section->is_damaged) {
		if (section->summed_size >= section->passed_to + READ_AHEAD_MAX)
			sem_wait(&section->has_moved);
		else if (!supply_next_chunk(section))
			break;
	}
	return NULL;
}

// The scheduler would let two threads that wake each other share one CPU.
static void keep_off_this_cpu(pthread_t thread)
{
	cpu_set_t others;

	if (sched_getaffinity(0, sizeof others, &others))
		return;
	CPU_CLR(sched_getcpu(), &others);
	pthread_setaffinity_np(thread, sizeof others, &others);
}

// Without the thread, the pass is only slower.
void section_read_ahead(struct section *section)
{
	struct diag_message ignored;

	if (section->kind != SECTION_CHUNKED || section->has_reader ||
	    section->summed_size == section->size ||
	    diag_captured(&ignored,
			  thread_start_without_signals(&section->reader, read_ahead, section)))
		return;
	section->has_reader = true;
	keep_off_this_cpu(section->reader);
}

void section_pass_to(struct section *section, uint64_t offset)
{
	uint64_t from = section->passed_to;

	section->passed_to = chunk_start(MIN(offset, section->size));
	if (section->has_reader && from < section->passed_to)
		sem_post(&section->has_moved);
	if (section->kind == SECTION_PLAIN && from < section->passed_to)
		release_pages(section->bytes + from, section->passed_to - from);
	for (; section->kind == SECTION_CHUNKED && from < section->passed_to;
	     from += SECTION_CHUNK_SIZE) {
		_Atomic uint8_t *state = &section->chunk_states[from / SECTION_CHUNK_SIZE];

		if (*state == CHUNK_PASSING &&
		    map_no_pages(section, from, SECTION_CHUNK_SIZE) != MAP_FAILED)
			*state = CHUNK_ABSENT;
	}
}
