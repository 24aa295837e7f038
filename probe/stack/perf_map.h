// The names that a JIT compiler gives its code in /tmp/perf-PID.map. A line is "START SIZE NAME",
// with numbers in hex. The process chooses what is in that place, so nothing about it is trusted.
#pragma once

#include "stack/names.h"

#include <sys/types.h>
#include <time.h>

struct perf_map {
	// Set by the caller:
	int folder;	  // the process's /tmp, or -1; perf_map_free closes it
	pid_t pid;	  // as the process itself sees it
	uid_t owner;	  // the file must be this user's, or root's
	time_t born;	  // an older file is that of an earlier process
	size_t bytes_max; // of memory, and of what is read at a time

	const char *flaw; // why the file cannot be used, as in "is missing"; or NULL
	void *entries;	  // a tsearch tree
	size_t bytes;
	ino_t inode;
	off_t size, offset; // of the file as it was last seen, and of its first unread line
	struct timespec changed;
	uint64_t tail_hash; // of what comes before `offset`
};

// Reads what has been added to the file, or all of it if it has been replaced.
void perf_map_update(struct perf_map *map);
// NULL if no line covers the address. Of lines that overlap, the last counts.
const char *perf_map_find(struct perf_map *map, struct name_table *names, uint64_t address);
void perf_map_free(struct perf_map *map);
