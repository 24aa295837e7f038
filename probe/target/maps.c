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
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

static char *skip_words(char *at, int count)
{
	for (; count; count--) {
		at += strcspn(at, " ");
		at += strspn(at, " ");
	}
	return at;
}

static bool is_live(pid_t thread)
{
	enum { FLAGS_FIELD = 9, PENDING_FIELD = 31, NAME_FIELD = 2, TASK_IS_EXITING = 4 };
	char *status = read_process_file(thread, "stat", NULL),
	     *name_end = status ? strrchr(status, ')') : NULL;
	bool live = name_end &&
		    !(strtoul(skip_words(name_end, FLAGS_FIELD - NAME_FIELD), NULL, 10) &
		      TASK_IS_EXITING) &&
		    !(strtoul(skip_words(name_end, PENDING_FIELD - NAME_FIELD), NULL, 10) >>
			      (SIGKILL - 1) &
		      1);

	free(status);
	return live;
}

pid_t process_live_thread(pid_t pid)
{
	pid_list threads = { 0 };
	pid_t live = 0;

	if (is_live(pid))
		return pid;
	procfs_threads(pid, &threads);
	for (size_t i = 0; i < threads.count && !live; i++)
		live = is_live(threads.items[i]) ? threads.items[i] : 0;
	vec_free(&threads);
	return live;
}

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
		return errno == ENOENT || errno == ESRCH ? 0 : -1;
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

static bool is_other_generation(const struct mapping *mapping, uint32_t generation)
{
	return mapping->generation && generation && mapping->generation != generation;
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
	return mapping->inode && !is_other_generation(mapping, file->generation) &&
	       ((uint32_t)mapping->inode == (uint32_t)file->mapped_inode ||
		(uint32_t)mapping->inode == (uint32_t)file->stat_inode);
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

static bool is_mapped_file(int fd, const struct mapping *mapping)
{
	struct file_numbers file;
	struct stat status;

	if (mapping->generation && is_other_generation(mapping, generation_of(fd)))
		return false;
	if (!fstat(fd, &status) && status.st_dev == mapping->device &&
	    status.st_ino == mapping->inode)
		return true;
	file = file_numbers_of(fd);
	return file.device == mapping->device && file.mapped_inode == mapping->inode;
}

static int open_if_mapped(const char *path, const struct mapping *mapping)
{
	int fd = open_regular_file(AT_FDCWD, path);

	if (fd < 0 || is_mapped_file(fd, mapping))
		return fd;
	close(fd);
	return -ESTALE;
}

static bool has_inode_of(int fd, const struct mapping *mapping)
{
	struct file_numbers file;
	struct stat status;

	if (!fstat(fd, &status) && status.st_ino == mapping->inode)
		return !mapping->generation || !is_other_generation(mapping, generation_of(fd));
	file = file_numbers_of(fd);
	// After a copy-up, nothing is left to compare with.
	return mapping_may_be_of(mapping, &file) || file.is_on_overlay;
}

int mapping_open(pid_t thread, const struct mapping *mapping)
{
	char path[PATH_MAX + 64];
	int fd;

	snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread,
		 mapping->start, mapping->end);
	// Another file may have taken the addresses since.
	if ((fd = open_regular_file(AT_FDCWD, path)) >= 0 && has_inode_of(fd, mapping))
		return fd;
	if (fd == -EINVAL)
		return fd;
	close_pointee(&fd);
	// That needs root and a live process; these do with less.
	snprintf(path, sizeof path, "/proc/%d/root%s", thread, mapping->path);
	if ((fd = open_if_mapped(path, mapping)) >= 0)
		return fd;
	snprintf(path, sizeof path, "/proc/%d/exe", thread);
	fd = open_if_mapped(path, mapping);
	return fd >= 0 ? fd : open_if_mapped(mapping->path, mapping);
}

int process_open_root(pid_t thread)
{
	char path[32];

	snprintf(path, sizeof path, "/proc/%d/root", thread);
	return open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
}

bool process_await_exit(int pidfd, int limit_ms)
{
	return TEMP_FAILURE_RETRY(
		       poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, limit_ms)) == 1;
}

bool process_has_exited(int pidfd)
{
	return process_await_exit(pidfd, 0);
}

char thread_state(pid_t thread)
{
	char *status = read_process_file(thread, "stat", NULL),
	     *name_end = status ? strrchr(status, ')') : NULL;
	char state = name_end ? name_end[2] : 'X';

	free(status);
	return state;
}

int process_refuse(pid_t pid)
{
	if (errno == EACCES || errno == EPERM)
		return diag_fail("not permitted to look into process %d; run with sudo", pid);
	return diag_fail("cannot look into process %d: %m%s", pid,
			 errno == EMFILE ? "; raise 'ulimit -n'" : "");
}

int process_check(pid_t pid)
{
	AUTO_CLOSE int pidfd = (errno = 0, pidfd_open(pid, 0));
	char *status, *group;

	if (pidfd >= 0 && process_live_thread(pid))
		return 0;
	if (errno != EMFILE && (pidfd >= 0 || errno == ESRCH))
		return diag_fail("no such process: %d; 'pgrep NAME' finds a pid", pid);
	status = read_process_file(pid, "status", NULL);
	if (status && (group = strstr(status, "\nTgid:")) && atoi(group + 6) != pid)
		diag_note("%d is a thread; use -p %d, and --if 'tid == %d' for that thread alone",
			  pid, atoi(group + 6), pid);
	else
		process_refuse(pid);
	free(status);
	return -1;
}
