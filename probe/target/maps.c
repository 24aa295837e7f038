#include "target/maps.h"

#include "common/procfs.h"
#include "elf/usdt.h"
#include "target/overlay.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

static struct mapping parse_mapping(char *line)
{
	struct mapping mapping = { .start = strtoull(line, &line, 16) };
	unsigned major;

	mapping.end = strtoull(line + 1, &line, 16);
	mapping.is_writable = line[2] == 'w';
	mapping.is_executable = line[3] == 'x';
	mapping.is_shared = line[4] == 's';
	mapping.offset = strtoull(line + 5, &line, 16);
	major = strtoul(line, &line, 16);
	mapping.device = makedev(major, strtoul(line + 1, &line, 16));
	mapping.inode = strtoull(line, &line, 10);
	mapping.path = line + strspn(line, " ");
	return mapping;
}

int maps_read(struct maps *maps, pid_t pid)
{
	char *rest;

	*maps = (struct maps){ .thread = pid, .text = read_process_file(pid, "maps", NULL) };
	if (maps->text && !*maps->text && (maps->thread = process_live_thread(pid))) {
		free(maps->text);
		maps->text = read_process_file(maps->thread, "maps", NULL);
	}
	if (!maps->text)
		return errno == ENOENT || errno == ESRCH ? 0 : -errno;
	rest = maps->text;
	for (char *line; (line = strsep(&rest, "\n")) && rest;)
		vec_push(&maps->mappings, parse_mapping(line));
	return 0;
}

void maps_free(struct maps *maps)
{
	free(maps->text);
	vec_free(&maps->mappings);
}

bool maps_has_code_of(const struct maps *maps, const struct mapping *mapping)
{
	enum { SEGMENTS_MAX = 8 };
	bool has_other_code = false;

	if (!mapping->inode || mapping->is_executable || !mapping->is_writable ||
	    mapping->is_shared)
		return mapping->inode && mapping->is_executable;
	for (const struct mapping *before = mapping;
	     before-- > maps->mappings.items && mapping - before <= SEGMENTS_MAX;) {
		if (before->is_executable && before->inode == mapping->inode)
			return false;
		has_other_code |= before->is_executable;
	}
	return has_other_code;
}

// These file systems give a deleted file's number to the next new one at once.
static uint32_t generation_of(int fd)
{
	struct statfs system;
	long generation = 0;

	if (!fstatfs(fd, &system) &&
	    (system.f_type == EXT4_SUPER_MAGIC || system.f_type == XFS_SUPER_MAGIC))
		ioctl(fd, FS_IOC_GETVERSION, &generation);
	return generation;
}

// Only a mapping of our own tells how the kernel shows the file there.
struct file_numbers file_numbers_of(int fd)
{
	void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
	struct stat status = { 0 };
	struct file_numbers file;
	struct maps maps;

	fstat(fd, &status);
	file = (struct file_numbers){ status.st_dev, status.st_ino, status.st_ino, overlay_has(fd),
				      generation_of(fd) };
	maps_read(&maps, getpid());
	vec_each(mapping, &maps.mappings) {
		if (mapping->start != (uintptr_t)page)
			continue;
		file.device = mapping->device;
		file.mapped_inode = mapping->inode;
	}
	maps_free(&maps);
	munmap(page, 1);
	return file;
}

// An overlay may keep its layer's number in the high bits.
bool mapping_may_be_of(const struct mapping *mapping, const struct file_numbers *file)
{
	if (mapping->generation && file->generation && mapping->generation != file->generation)
		return false;
	return mapping->inode && ((uint32_t)mapping->inode == (uint32_t)file->mapped_inode ||
				  (uint32_t)mapping->inode == (uint32_t)file->stat_inode);
}

static bool has_same_numbers(const struct mapping *mapping, const struct file_numbers *file)
{
	return mapping_may_be_of(mapping, file) && mapping->device == file->device &&
	       mapping->inode == file->mapped_inode;
}

// Only ext4 and XFS give us a generation, and they never have two files with one number.
bool mapping_is_surely_of(const struct mapping *mapping, const struct file_numbers *file)
{
	return file->generation && has_same_numbers(mapping, file);
}

bool maps_may_have(const struct maps *maps, const struct file_numbers *file)
{
	vec_each(mapping, &maps->mappings)
		if (mapping_may_be_of(mapping, file))
			return true;
	return false;
}

bool process_may_map(pid_t pid, const struct file_numbers *file)
{
	struct maps maps;
	bool may_map = !maps_read(&maps, pid) && maps_may_have(&maps, file);

	maps_free(&maps);
	return may_map;
}

// For what /proc/PID/map_files leads to. After a copy-up, nothing is left to compare with.
static bool is_not_replaced(const struct mapping *mapping, const struct file_numbers *file)
{
	return mapping_may_be_of(mapping, file) || file->is_on_overlay;
}

typedef bool mapping_test(const struct mapping *mapping, const struct file_numbers *file);

// Most file systems show a file in maps as in stat, which is much cheaper to ask.
static bool passes(int fd, const struct mapping *mapping, mapping_test *test)
{
	struct file_numbers file;
	struct stat status = { 0 };

	fstat(fd, &status);
	file = (struct file_numbers){ status.st_dev, status.st_ino, status.st_ino, false,
				      mapping->generation ? generation_of(fd) : 0 };
	if (test(mapping, &file))
		return true;
	file = file_numbers_of(fd);
	return test(mapping, &file);
}

static int open_if(const char *path, const struct mapping *mapping, mapping_test *test)
{
	int fd = open_regular_file(AT_FDCWD, path);

	if (fd < 0 || passes(fd, mapping, test))
		return fd;
	close(fd);
	return -ESTALE;
}

int mapping_open(pid_t thread, const struct mapping *mapping)
{
	char path[PATH_MAX + 64];
	int fd;

	snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread,
		 mapping->start, mapping->end);
	// Another file may have taken the addresses since.
	if ((fd = open_if(path, mapping, is_not_replaced)) >= 0 || fd == -EINVAL)
		return fd;
	// That needs root and a live process; these do with less.
	snprintf(path, sizeof path, "/proc/%d/root%s", thread, mapping->path);
	if ((fd = open_if(path, mapping, has_same_numbers)) >= 0)
		return fd;
	snprintf(path, sizeof path, "/proc/%d/exe", thread);
	fd = open_if(path, mapping, has_same_numbers);
	return fd >= 0 ? fd : open_if(mapping->path, mapping, has_same_numbers);
}
