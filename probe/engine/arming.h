// Keeps the kernel's uprobes in step with the watched processes and their files.
#pragma once

#include "engine/engine.h"
#include "plan/catalog.h"
#include "target/watch.h"

struct arming {
	// Set by the caller:
	struct engine *engine;
	struct catalog *catalog;
	struct watch *watch;

	fd_list retired; // for the caller to close, which is slow, once all else is armed
	unsigned versions_seen;
	size_t unsettled_count;

	uint64_t retry_ns, sweep_ns, last_sweep_ns;
};

// Acts on what the watch and the catalog have found.
int arming_update(struct arming *arming);

// The time at which to update regardless.
uint64_t arming_deadline(const struct arming *arming);
void arming_retire_all(struct arming *arming);
