#include "elf/debug_file.h"

#include "common/memory.h"
#include "common/text.h"
#include "elf/image.h"
#include "elf/usdt.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>

#define DEBUG_FOLDER "/usr/lib/debug"

enum { BUILD_ID_MAX = 64 };
// Whoever owns the target chooses the file, and a sparse one can be endless.
static const off_t CHECKSUMMED_SIZE_MAX = 2LL << 30;

struct search {
	const void *build_id;
	ssize_t build_id_size;
	const char *link;
	GElf_Word checksum;
	int root;
};

static bool has_checksum(int fd, uint32_t expected)
{
	uint32_t table[256], crc = UINT32_MAX;
	uint8_t block[1 << 16];
	off_t size = lseek(fd, 0, SEEK_END);

	if (size > CHECKSUMMED_SIZE_MAX)
		return false;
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

static bool belongs(const struct search *search, int fd)
{
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	const void *id;
	// A debug link may have the stripped file's own name, so that the search meets that too.
	bool found = image_section_of_type(elf, SHT_SYMTAB) || image_section(elf, ".debug_info");

	if (found && search->build_id_size > 0)
		found = dwelf_elf_gnu_build_id(elf, &id) == search->build_id_size &&
			!memcmp(id, search->build_id, search->build_id_size);
	else if (found)
		found = has_checksum(fd, search->checksum);
	elf_end(elf);
	return found;
}

// Symbolic links resolve as they would for a process with that root.
static int open_under(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	AUTO_CLOSE int handle = syscall(SYS_openat2, root, path, &how, sizeof how);

	return handle < 0 ? -1 : reopen_regular_file(handle);
}

PRINTF_LIKE(2) static int try_path(const struct search *search, const char *format, ...)
{
	char path[PATH_MAX];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path, sizeof path, format, arguments);
	va_end(arguments);

	int fd = search->root < 0 ? open_regular_file(AT_FDCWD, path)
				  : open_under(search->root, path);
	if (fd < 0 || belongs(search, fd))
		return fd;
	close(fd);
	return -1;
}

static int by_build_id(const struct search *search)
{
	char hex[2 * BUILD_ID_MAX + TEXT_NUMBER_MAX], *end = hex;

	if (search->build_id_size < 2 || search->build_id_size > BUILD_ID_MAX)
		return -1;
	for (ssize_t i = 0; i < search->build_id_size; i++)
		end = text_hex_byte(end, ((const uint8_t *)search->build_id)[i]);
	*end = '\0';
	return try_path(search, DEBUG_FOLDER "/.build-id/%.2s/%s.debug", hex, hex + 2);
}

static int by_link(const struct search *search, const char *path)
{
	static const struct {
		const char *before, *after;
	} places[] = { { "", "" }, { "", ".debug/" }, { DEBUG_FOLDER "/", "" } };
	const char *slash = strrchr(path, '/');
	int folder_length = slash ? slash + 1 - path : 0, fd = -1;

	if (!search->link || strchr(search->link, '/'))
		return -1;
	for (size_t i = 0; i < LENGTH(places) && fd < 0; i++)
		fd = try_path(search, "%s%.*s%s%s", places[i].before, folder_length, path,
			      places[i].after, search->link);
	return fd;
}

int debug_file_open(Elf *elf, const char *path, int root)
{
	struct search search = { .root = root };

	search.build_id_size = dwelf_elf_gnu_build_id(elf, &search.build_id);
	search.link = dwelf_elf_gnu_debuglink(elf, &search.checksum);

	int fd = by_build_id(&search);
	if (fd < 0)
		fd = by_link(&search, path);
	return fd < 0 && root >= 0 ? debug_file_open(elf, path, -1) : fd;
}
