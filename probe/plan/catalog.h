// The files seen so far, each read and planned once, however many processes map it.
#pragma once

#include "common/uprobe.h"
#include "plan/plan.h"
#include "plan/search.h"

#include <sys/stat.h>

typedef VEC(struct uprobe_place) place_list;

// A file with wanted probes. It is kept open, so that its inode stays its own.
struct binary {
	int fd;
	char *path;
	struct stat status;
	unsigned version;  // rises whenever the places change
	place_list places; // the cookie is the site's first step

	// A semaphore in a page that two writable segments share would be raised in the wrong one
	// at start-up. It gets a uprobe of its own instead, on its read-only alias, where nothing
	// runs; that is attached to each process once the alias has become read-only.
	place_list anchors;

	bool is_being_rewritten;
	int change_watch;
	struct armed_file *armed; // the engine's
};

struct catalog {
	struct plan *plan;
	struct search search;
	bool may_optimise;
	bool is_complete; // no file is wanted just because a process maps it
	VEC(struct binary *) binaries;
	int failure; // an exit status, once a mistake was reported
	struct known_file *known;
	struct explained *explained;
};

void catalog_init(struct catalog *catalog, struct plan *plan, bool may_optimise);
void catalog_free(struct catalog *catalog);
// Returns the file if it has wanted probes. `thread`, or 0, is one that has it mapped.
struct binary *catalog_add(struct catalog *catalog, int fd, const char *path, pid_t thread);
// Forgets the file's places, as its content is changing; or plans them anew.
void catalog_retract(struct binary *binary);
void catalog_reread(struct catalog *catalog, struct binary *binary);
