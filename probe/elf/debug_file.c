#include "elf/debug_file.h"

#include "common/memory.h"
#include "common/text.h"
#include "elf/debuginfod.h"
#include "elf/image.h"
#include "elf/usdt.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <lzma.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/mman.h>

#define DEBUG_FOLDER "/usr/lib/debug"

enum { BUILD_ID_MAX = 64, UNPACKED_SIZE_MAX = 256 << 20, XZ_MEMORY_MAX = 128 << 20 };
// The target's owner chooses the debug file, and could stall us with a huge sparse one.
static const off_t CHECKSUMMED_SIZE_MAX = 2LL << 30;

struct search {
	const void *build_id;
	ssize_t build_id_size;
	const char *link; // the name in .gnu_debuglink, or the path in .gnu_debugaltlink
	bool is_for_dwz;
	GElf_Word checksum;
	int root;
	char **complaint;
};

static bool has_checksum(int fd, off_t size, uint32_t expected)
{
	uint32_t table[256], crc = UINT32_MAX;
	uint8_t block[1 << 16];

	for (uint32_t byte = 0; byte < LENGTH(table); byte++) {
		table[byte] = byte;
		for (int bit = 0; bit < 8; bit++)
			table[byte] = table[byte] >> 1 ^ (table[byte] & 1 ? 0xedb88320 : 0);
	}
	for (off_t at = 0, got; at < size; at += got) {
		got = pread(fd, block, sizeof block, at);
		if (got <= 0)
			return false;
		for (off_t i = 0; i < got; i++)
			crc = crc >> 8 ^ table[(crc ^ block[i]) & 0xff];
	}
	return ~crc == expected;
}

bool debug_file_has_dwarf(Elf *elf)
{
	GElf_Shdr header;

	return gelf_getshdr(image_section(elf, ".debug_info") ?: image_section(elf, ".zdebug_info"),
			    &header) &&
	       header.sh_type != SHT_NOBITS;
}

// Sets `flaw` if this is a debug file, but cannot be used.
static bool belongs(const struct search *search, int fd, const char **flaw)
{
	static const char stale[] =
		"is stale: it is from another build; install the one for this build";
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	off_t size = lseek(fd, 0, SEEK_END);
	const void *id;
	// A debug link may have the stripped file's own name, so that the search meets that too.
	bool has_symbols = image_section_of_type(elf, SHT_SYMTAB) || debug_file_has_dwarf(elf) ||
			   (search->is_for_dwz && image_section(elf, ".debug_str"));

	if (!has_symbols) {
		if (!elf || !elf_nextscn(elf, NULL))
			*flaw = "is cut short, or is no ELF file; install it again";
	} else if (search->build_id_size > 0) {
		if (dwelf_elf_gnu_build_id(elf, &id) != search->build_id_size ||
		    memcmp(id, search->build_id, search->build_id_size) != 0)
			*flaw = stale;
	} else if (size > CHECKSUMMED_SIZE_MAX) {
		*flaw = "is too large to check by its checksum; link with --build-id";
	} else if (!has_checksum(fd, size, search->checksum)) {
		*flaw = stale;
	}
	elf_end(elf);
	return has_symbols && !*flaw;
}

PRINTF_LIKE(2) static int try_path(const struct search *search, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof path, format, arguments);
	va_end(arguments);

	int fd = open_regular_file_under(search->root, path);
	const char *flaw = NULL;

	if (fd >= 0 && belongs(search, fd, &flaw))
		return fd;
	if (fd == -EACCES)
		flaw = "may not be read by this user; run with sudo";
	if (flaw && search->complaint && !*search->complaint)
		*search->complaint = xasprintf("the debug file %s %s", path, flaw);
	close_pointee(&fd);
	return -ENOENT;
}

static int by_build_id(const struct search *search)
{
	char hex[2 * BUILD_ID_MAX + TEXT_NUMBER_MAX], *end = hex;

	if (search->build_id_size < 2 || search->build_id_size > BUILD_ID_MAX)
		return -ENOENT;
	for (ssize_t i = 0; i < search->build_id_size; i++)
		end = text_hex_byte(end, ((const uint8_t *)search->build_id)[i]);
	*end = '\0';
	return try_path(search, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2);
}

static int by_link(const struct search *search, const char *path)
{
	static const struct {
		const char *before, *after;
	} folders[] = { { "", "" }, { "", ".debug/" }, { DEBUG_FOLDER "/", "" } };
	const char *slash = strrchr(path, '/');
	int folder_length = slash ? slash + 1 - path : 0, fd = -ENOENT;

	if (search->is_for_dwz)
		return try_path(search, "%.*s%s", *search->link == '/' ? 0 : folder_length, path,
				search->link);
	if (!search->link || strchr(search->link, '/'))
		return -ENOENT;
	for (size_t i = 0; i < LENGTH(folders) && fd < 0; i++)
		fd = try_path(search, "%s%.*s%s%s", folders[i].before, folder_length, path,
			      folders[i].after, search->link);
	return fd;
}

static int on_disk(struct search search, const char *path)
{
	int fd = by_build_id(&search);

	if (fd < 0)
		fd = by_link(&search, path);
	if (fd >= 0 || search.root < 0)
		return fd;
	search.root = -1;
	return on_disk(search, path);
}

static int from_server(struct search search)
{
	const char *path;
	int error;

	if (search.build_id_size < 2 || search.build_id_size > BUILD_ID_MAX)
		return -ENOENT;
	error = debuginfod_fetch(search.build_id, search.build_id_size, &path, search.complaint);
	search.root = -1;
	return error ?: try_path(&search, "%s", path);
}

int debug_file_search(Elf *elf, const char *path, int root, char **complaint)
{
	struct search search = { .root = root, .complaint = complaint };

	search.build_id_size = dwelf_elf_gnu_build_id(elf, &search.build_id);
	search.link = dwelf_elf_gnu_debuglink(elf, &search.checksum);

	int fd = on_disk(search, path);
	return fd >= 0 || debug_file_has_dwarf(elf) ? fd : from_server(search);
}

int debug_file_search_dwz(const Elf_Data *link, const char *path, int root, char **complaint)
{
	const char *name = link->d_buf, *end = memchr(name, '\0', link->d_size);
	struct search search = {
		.link = name, .is_for_dwz = true, .root = root, .complaint = complaint
	};

	if (!end || end + 1 == name + link->d_size)
		return -ENOENT;
	search.build_id = end + 1;
	search.build_id_size = name + link->d_size - (end + 1);

	int fd = on_disk(search, path);
	return fd >= 0 ? fd : from_server(search);
}

int debug_file_unpack(Elf *elf)
{
	const Elf_Data *packed = image_section_data(image_section(elf, ".gnu_debugdata"));
	lzma_stream stream = LZMA_STREAM_INIT;
	uint8_t block[1 << 16];
	lzma_ret status;
	int fd;

	if (!packed || (fd = memfd_create("gnu_debugdata", MFD_CLOEXEC)) < 0)
		return -ENOENT;
	status = lzma_stream_decoder(&stream, XZ_MEMORY_MAX, 0);
	stream.next_in = packed->d_buf;
	stream.avail_in = packed->d_size;
	while (status == LZMA_OK && stream.total_out < UNPACKED_SIZE_MAX) {
		stream.next_out = block;
		stream.avail_out = sizeof block;
		status = lzma_code(&stream, LZMA_FINISH);
		if (write(fd, block, stream.next_out - block) != stream.next_out - block)
			status = LZMA_MEM_ERROR;
	}
	lzma_end(&stream);
	if (status == LZMA_STREAM_END)
		return fd;
	close(fd);
	return -ENOENT;
}
