// A file that is overwritten in place keeps its uprobes, which then lie in the middle of other
// instructions. This takes them back at the first write, and plans the new content after the last.
// It also adds each file that takes the place of the one that -b names.
#pragma once

#include "plan/catalog.h"

struct rewrites {
	int fd;		  // readable after a write; -1 at first
	char *named_path; // or NULL
	int folder_watch;
	size_t watched_count;
	uint64_t settled_ns; // when the last write is long enough ago; or 0
};

void rewrites_update(struct rewrites *rewrites, struct catalog *catalog);
// The time at which to update regardless.
uint64_t rewrites_deadline(const struct rewrites *rewrites, const struct catalog *catalog);
