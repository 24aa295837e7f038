#include "plan/rewrites.h"

#include "common/clock.h"
#include "target/twin.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/inotify.h>

// For a change that no close follows.
#define SETTLE_NS (100 * NS_PER_MS)

static void reread(struct catalog *catalog, struct binary *binary)
{
	struct stat status;

	if (binary->is_being_rewritten ||
	    (!fstat(binary->fd, &status) && !file_is_unchanged(&binary->status, &status)))
		catalog_reread(catalog, binary);
	binary->is_being_rewritten = false;
}

static void start_watching(struct rewrites *rewrites)
{
	char *copy = xstrdup(rewrites->named_path ?: "");

	rewrites->fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	if (rewrites->named_path)
		rewrites->folder_watch = inotify_add_watch(rewrites->fd, dirname(copy),
							   IN_MOVED_TO | IN_CLOSE_WRITE);
	free(copy);
}

static void add_successor(const char *path, struct catalog *catalog)
{
	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, path);
	size_t known = catalog->binaries.count;

	if (fd >= 0 && catalog_add(catalog, fd, path, 0) && catalog->binaries.count > known)
		diag_note("%s was replaced; the new file is traced too, from now on", path);
}

static void watch_new_binaries(struct rewrites *rewrites, struct catalog *catalog)
{
	for (; rewrites->watched_count < catalog->binaries.count; rewrites->watched_count++) {
		struct binary *binary = catalog->binaries.items[rewrites->watched_count];
		char path[32];

		if (rewrites->fd < 0)
			start_watching(rewrites);
		snprintf(path, sizeof path, "/proc/self/fd/%d", binary->fd);
		binary->change_watch =
			inotify_add_watch(rewrites->fd, path, IN_MODIFY | IN_CLOSE_WRITE);
		if (binary->change_watch < 0)
			diag_note(
				"cannot watch %s for changes: %m; do not overwrite it while it is traced",
				binary->path);
		reread(catalog, binary);
	}
}

static void take_event(struct rewrites *rewrites, struct catalog *catalog,
		       const struct inotify_event *event)
{
	if (event->wd == rewrites->folder_watch && event->len &&
	    !strcmp(event->name, strrchr(rewrites->named_path, '/') + 1))
		add_successor(rewrites->named_path, catalog);
	vec_each(each, &catalog->binaries) {
		struct binary *binary = *each;

		if (binary->change_watch != event->wd)
			continue;
		if (event->mask & IN_CLOSE_WRITE) {
			reread(catalog, binary);
		} else if (event->mask & IN_MODIFY) {
			catalog_retract(binary);
			binary->is_being_rewritten = true;
			rewrites->settled_ns = clock_now_ns() + SETTLE_NS;
		}
	}
}

void rewrites_update(struct rewrites *rewrites, struct catalog *catalog)
{
	_Alignas(struct inotify_event) char events[4096];

	watch_new_binaries(rewrites, catalog);
	for (ssize_t size;
	     rewrites->fd >= 0 && (size = read(rewrites->fd, events, sizeof events)) > 0;) {
		for (const char *at = events; at < events + size;) {
			const struct inotify_event *event = (const void *)at;

			take_event(rewrites, catalog, event);
			at += sizeof *event + event->len;
		}
	}
	if (!rewrites->settled_ns || clock_now_ns() < rewrites->settled_ns)
		return;
	rewrites->settled_ns = 0;
	vec_each(binary, &catalog->binaries)
		reread(catalog, *binary);
}

uint64_t rewrites_deadline(const struct rewrites *rewrites, const struct catalog *catalog)
{
	return rewrites->watched_count < catalog->binaries.count ? 0 : rewrites->settled_ns ?: NEVER;
}
