// What `list --all` prints.
#pragma once

#include "common/sink.h"

#include <sys/types.h>

struct file_probes {
	char *path;
	VEC(char *) providers;
	size_t probe_count, site_count;
};

struct probed_process {
	pid_t pid;
	char *comm;
	VEC(const struct file_probes *) files;
};

typedef VEC(struct probed_process) probed_processes;

// An object for each process.
void process_listing_json(struct sink *sink, const probed_processes *processes);
// A table with a line for each file of each process.
void process_listing_text(struct sink *sink, const probed_processes *processes);
