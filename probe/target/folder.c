#include "target/folder.h"

#include "common/memory.h"
#include "elf/usdt.h"
#include "target/resolve.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <fts.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

bool folder_is_meant(const char *name)
{
	struct stat status;
	char *file;
	bool is_meant;

	if (stat(name, &status) || !S_ISDIR(status.st_mode))
		return false;
	file = strchr(name, '/') ? NULL : resolve_file(name);
	is_meant = !file;
	free(file);
	return is_meant;
}

static int by_name(const FTSENT **a, const FTSENT **b)
{
	return strcmp((*a)->fts_name, (*b)->fts_name);
}

// Object files and core dumps are ELF too, but nothing in them can be traced.
static bool is_program_or_library(int fd)
{
	Elf32_Ehdr header; // both classes start alike
	unsigned type;

	if (pread(fd, &header, sizeof header, 0) != sizeof header ||
	    memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	type = header.e_ident[EI_DATA] == ELFDATA2MSB ? be16toh(header.e_type)
						      : le16toh(header.e_type);
	return type == ET_EXEC || type == ET_DYN;
}

// Reading one of the kernel's own files can have effects: /proc/kmsg gives each message only once.
static bool belongs_to_kernel(const char *path)
{
	struct statfs filesystem;

	return statfs(path, &filesystem) == 0 &&
	       (filesystem.f_type == PROC_SUPER_MAGIC || filesystem.f_type == SYSFS_MAGIC ||
		filesystem.f_type == DEBUGFS_MAGIC || filesystem.f_type == TRACEFS_MAGIC);
}

// A link that leads to no regular file is no failure.
static int visit_file(const char *way, folder_handler *handler, void *context)
{
	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, way);
	char *path;

	if (fd < 0)
		return fd == -EINVAL || fd == -ENOENT || fd == -ELOOP || fd == -ENOTDIR ? 0 : fd;
	if (!is_program_or_library(fd))
		return 0;
	path = realpath(way, NULL);
	handler(context, fd, path ?: way);
	free(path);
	return 0;
}

int folder_search(const char *folder, folder_handler *handler, void *context)
{
	FTS *tree = fts_open((char *[]){ (char *)folder, NULL },
			     FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR, by_name);
	size_t unread = 0;
	char *example = NULL;

	if (!tree)
		return diag_errno("cannot read %s: %m", folder);
	for (FTSENT *entry; (entry = fts_read(tree));) {
		int kind = entry->fts_info, error = 0;

		if (kind == FTS_DNR || kind == FTS_ERR || kind == FTS_NS)
			error = -entry->fts_errno;
		else if (kind != FTS_F && belongs_to_kernel(entry->fts_path))
			fts_set(tree, entry, FTS_SKIP);
		else if (kind == FTS_F || kind == FTS_SL)
			error = visit_file(entry->fts_path, handler, context);
		if (error && !unread++)
			example = xasprintf("%s: %s%s", entry->fts_path, strerror(-error),
					    error == -EACCES ? "; run with sudo" : "");
	}
	fts_close(tree);
	if (unread)
		diag_note("could not read %zu of the files and folders in %s, such as %s", unread,
			  folder, example);
	free(example);
	return 0;
}
