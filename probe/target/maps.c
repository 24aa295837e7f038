#include "target/maps.h"

#include "common/procfs.h"
#include "elf/usdt.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/stat.h>

static char *read_process_file(pid_t pid, const char *name)
{
	char path[64];

	snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
	return read_file_at(AT_FDCWD, path, NULL);
}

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
	char *status = read_process_file(thread, "stat"),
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

	mapping.end = strtoull(line + 1, &line, 16);
	mapping.is_writable = line[2] == 'w';
	mapping.is_executable = line[3] == 'x';
	mapping.offset = strtoull(line + 5, &line, 16);
	mapping.inode = strtoull(skip_words(line, 2), &line, 10);
	mapping.path = line + strspn(line, " ");
	return mapping;
}

int maps_read(struct maps *maps, pid_t pid)
{
	char *rest;

	*maps = (struct maps){ .thread = pid, .text = read_process_file(pid, "maps") };
	if (maps->text && !*maps->text && (maps->thread = process_live_thread(pid))) {
		free(maps->text);
		maps->text = read_process_file(maps->thread, "maps");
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

static int open_if_mapped(const char *path, const struct mapping *mapping)
{
	int fd = open_regular_file(AT_FDCWD, path);
	struct stat status;

	// The device is left out: overlayfs and btrfs give stat another one than maps.
	if (fd < 0 || (fstat(fd, &status) == 0 && status.st_ino == mapping->inode))
		return fd;
	close(fd);
	return -1;
}

int mapping_open(pid_t thread, const struct mapping *mapping)
{
	char path[PATH_MAX + 64];
	int fd;

	snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, thread,
		 mapping->start, mapping->end);
	if ((fd = open_regular_file(AT_FDCWD, path)) >= 0)
		return fd;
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

bool process_has_exited(int pidfd)
{
	return poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0) == 1;
}

int process_refuse(pid_t pid)
{
	if (errno == EACCES || errno == EPERM)
		return diag_fail("not permitted to look into process %d; run with sudo", pid);
	return diag_fail("cannot look into process %d: %m%s", pid,
			 errno == EMFILE ? "; raise 'ulimit -n'" : "");
}

int process_open(pid_t pid)
{
	int pidfd = (errno = 0, pidfd_open(pid, 0));
	char *status, *group;

	if (pidfd >= 0 && process_live_thread(pid))
		return pidfd;
	close_pointee(&pidfd);
	if (errno != EMFILE && (pidfd >= 0 || errno == ESRCH)) {
		return diag_fail("no such process: %d; 'pgrep NAME' finds a pid", pid);
	}
	status = read_process_file(pid, "status");
	if (status && (group = strstr(status, "\nTgid:")) && atoi(group + 6) != pid)
		diag_note("%d is a thread; use -p %d, and --if 'tid == %d' for that thread alone",
			  pid, atoi(group + 6), pid);
	else
		process_refuse(pid);
	free(status);
	return -1;
}
