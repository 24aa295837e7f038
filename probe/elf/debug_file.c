#include "elf/debug_file.h"

#include "common/memory.h"
#include "common/text.h"
#include "elf/image.h"
#include "elf/usdt.h"

#include <elfutils/libdwelf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/openat2.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/syscall.h>

#define DEBUG_FOLDER "/usr/lib/debug"

enum { BUILD_ID_MAX = 64 };
// The target's owner chooses the debug file, and could stall us with a huge sparse one.
static const off_t CHECKSUMMED_SIZE_MAX = 2LL << 30;

struct search {
	const void *build_id;
	ssize_t build_id_size;
	const char *link;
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

// Sets `flaw` if this is a debug file, but cannot be used.
static bool belongs(const struct search *search, int fd, const char **flaw)
{
	static const char stale[] =
		"is stale: it is from another build; install the one for this build";
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	off_t size = lseek(fd, 0, SEEK_END);
	const void *id;
	// A debug link may have the stripped file's own name, so that the search meets that too.
	bool has_symbols =
		image_section_of_type(elf, SHT_SYMTAB) || image_section(elf, ".debug_info");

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

// Symbolic links resolve as they would for a process with that root.
static int open_under(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	AUTO_CLOSE int handle = syscall(SYS_openat2, root, path, &how, sizeof how);

	return handle < 0 ? -errno : reopen_regular_file(handle);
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

	if (!search->link || strchr(search->link, '/'))
		return -ENOENT;
	for (size_t i = 0; i < LENGTH(folders) && fd < 0; i++)
		fd = try_path(search, "%s%.*s%s%s", folders[i].before, folder_length, path,
			      folders[i].after, search->link);
	return fd;
}

int debug_file_search(Elf *elf, const char *path, int root, char **complaint)
{
	struct search search = { .root = root, .complaint = complaint };

	search.build_id_size = dwelf_elf_gnu_build_id(elf, &search.build_id);
	search.link = dwelf_elf_gnu_debuglink(elf, &search.checksum);

	int fd = by_build_id(&search);
	if (fd < 0)
		fd = by_link(&search, path);
	return fd < 0 && root >= 0 ? debug_file_search(elf, path, -1, complaint) : fd;
}
