// Tells when a path may have come to name something else: a rename, a new symbolic link anywhere on
// the way, or a copy-up.
#pragma once

#include "common/memory.h"

struct path_watch {
	int fd; // readable after a change; -1 if nothing is watched
	VEC(struct path_step) steps;
};

// Watches the folders that lead to the path as it resolves now. After each change, clear and add
// again.
void path_watch_add(struct path_watch *watch, const char *path);
void path_watch_clear(struct path_watch *watch);
// Whether anything on the way has changed since the last call.
bool path_watch_has_changed(struct path_watch *watch);
void path_watch_free(struct path_watch *watch);
