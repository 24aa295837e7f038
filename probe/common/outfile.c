#include "common/outfile.h"

#include "common/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

enum { WRITE_FLAGS = O_WRONLY | O_CLOEXEC | O_NOCTTY };

static int result_or_errno(int result)
{
	return result < 0 ? -errno : result;
}

// Stops at a link in /proc, such as the one that /dev/stdout leads to, because such a link names an
// open descriptor rather than a file.
static char *follow_links(const char *path, bool *is_descriptor)
{
	char *name = xstrdup(path);

	for (int hops = 0; hops < 2 * MAXSYMLINKS; hops++) {
		AUTO_CLOSE int link = open(name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
		char target[PATH_MAX] = "", *next;
		struct statfs filesystem;

		if (link < 0 || readlinkat(link, "", target, sizeof target - 1) < 0)
			break;
		*is_descriptor =
			fstatfs(link, &filesystem) == 0 && filesystem.f_type == PROC_SUPER_MAGIC;
		if (*is_descriptor)
			break;
		next = xasprintf("%.*s%s", *target == '/' ? 0 : (int)(basename(name) - name), name,
				 target);
		free(name);
		name = next;
	}
	return name;
}

bool outfile_is_open_as(const char *path, int fd)
{
	struct stat named, opened;

	return stat(path, &named) == 0 && fstat(fd, &opened) == 0 &&
	       named.st_dev == opened.st_dev && named.st_ino == opened.st_ino;
}

// A copy of our own descriptor shares its offset and O_APPEND, and works for a socket too.
static int open_descriptor(const char *link)
{
	int fd = (int)strtol(basename(link), NULL, 10);

	if (!outfile_is_open_as(link, fd))
		return result_or_errno(open(link, WRITE_FLAGS | O_APPEND));
	// A close-on-exec descriptor cannot be inherited, so we opened it for something else.
	if (fcntl(fd, F_GETFD) & FD_CLOEXEC || (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY)
		return -EBADF;
	return result_or_errno(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
}

int outfile_open_draft(const char *file, char **draft)
{
	*draft = xasprintf("%s.XXXXXX", file);
	return result_or_errno(mkostemp(*draft, O_CLOEXEC));
}

static int check_replacing(const char *file, uint64_t attributes)
{
	char *draft;
	AUTO_CLOSE int fd = outfile_open_draft(file, &draft);
	int error = fd < 0 ? fd : result_or_errno(unlink(draft));

	free(draft);
	if (attributes & STATX_ATTR_MOUNT_ROOT)
		return -EBUSY;
	return attributes & (STATX_ATTR_IMMUTABLE | STATX_ATTR_APPEND) ? -EPERM : error;
}

// A file system can refuse for reasons that access() does not know, so this really opens the file.
static int check_writing(const char *file, bool exists)
{
	AUTO_CLOSE int fd = open(file, WRITE_FLAGS | (exists ? 0 : O_CREAT | O_EXCL), 0600);

	if (fd < 0)
		return -errno;
	return exists ? 0 : result_or_errno(unlink(file));
}

int outfile_check(struct outfile *outfile, const char *path, bool replaces)
{
	struct statx found = { 0 };
	bool exists = statx(AT_FDCWD, path, 0, STATX_TYPE, &found) == 0, is_descriptor = false;
	char *name;
	int result;

	*outfile = (struct outfile){ .fd = -1 };
	if (!exists && (errno != ENOENT || !*path))
		return -errno;
	name = follow_links(path, &is_descriptor);
	if (is_descriptor || (exists && !S_ISREG(found.stx_mode))) {
		result = is_descriptor ? open_descriptor(name)
				       : result_or_errno(open(path, WRITE_FLAGS));
		outfile->fd = MAX(result, -1);
	} else {
		result = replaces ? check_replacing(name, found.stx_attributes)
				  : check_writing(name, exists);
		outfile->file = result ? NULL : xstrdup(name);
	}
	free(name);
	return MIN(result, 0);
}
