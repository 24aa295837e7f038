#include "target/path_watch.h"

#include "common/inotify.h"

#include <limits.h>
#include <string.h>

enum { LINKS_MAX = 40 };

// A name that the path is looked up by, and the watch on its folder.
struct path_step {
	int folder_watch;
	char *name;
};

void path_watch_clear(struct path_watch *watch)
{
	vec_each(step, &watch->steps)
		free(step->name);
	watch->steps.count = 0;
}

// Each link's own target is a path to be watched, as is the rest of the way through the link.
static void watch_way(struct path_watch *watch, const char *path, int *links_left)
{
	char *copy = xstrdup(path), *rest = copy, *folder = xstrdup(*path == '/' ? "/" : "./");

	for (const char *name; (name = strsep(&rest, "/"));) {
		char target[PATH_MAX] = "", *entry;

		if (!*name)
			continue;
		entry = xasprintf("%s%s", folder, name);
		vec_push(&watch->steps,
			 (struct path_step){
				 inotify_add_watch(watch->fd, folder,
						   IN_CREATE | IN_MOVED_TO | IN_MASK_ADD |
							   (rest ? 0 : IN_CLOSE_WRITE | IN_ATTRIB)),
				 xstrdup(name) });
		if (readlink(entry, target, sizeof target - 1) > 0 && (*links_left)-- > 0) {
			char *way = xasprintf("%s%s%s", *target == '/' ? "" : folder, target,
					      rest ? "/" : "");

			watch_way(watch, way, links_left);
			free(way);
		}
		free(folder);
		folder = xasprintf("%s/", entry);
		free(entry);
	}
	free(folder);
	free(copy);
}

void path_watch_add(struct path_watch *watch, const char *path)
{
	int links_left = LINKS_MAX;

	if (watch->fd < 0)
		watch->fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	watch_way(watch, path, &links_left);
}

struct change {
	const struct path_watch *watch;
	bool is_on_the_way;
};

static void take_event(void *context, const struct inotify_event *event)
{
	struct change *change = context;

	change->is_on_the_way |= (event->mask & IN_Q_OVERFLOW) != 0;
	vec_each(step, &change->watch->steps)
		change->is_on_the_way |= step->folder_watch == event->wd && event->len &&
					 strcmp(step->name, event->name) == 0;
}

bool path_watch_has_changed(struct path_watch *watch)
{
	struct change change = { watch, false };

	inotify_drain(watch->fd, take_event, &change);
	return change.is_on_the_way;
}

void path_watch_free(struct path_watch *watch)
{
	path_watch_clear(watch);
	vec_free(&watch->steps);
	close_pointee(&watch->fd);
	watch->fd = -1;
}
