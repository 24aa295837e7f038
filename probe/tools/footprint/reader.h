// Reads the binary pages of every service's instance, with a thread for each CPU.
#pragma once

#include "tools/footprint/call_filter.h"
#include "tools/footprint/instance.h"
#include "tools/footprint/monitor.h"

typedef VEC(uint64_t) address_list;

struct readers;

// `instances` has one for each service. Call readers_stop whatever this returns.
int readers_start(struct readers **started, const struct instance *instances,
		  const struct monitor *monitor, const struct call_filter *filter,
		  size_t buffer_kb);
// Returns when all that the buffers held at the call has been read.
void readers_catch_up(struct readers *all);
// Appends the functions that the service has newly entered, each at most once for a CPU.
// Returns how many records since the last call were of functions that it had entered before.
uint64_t readers_take(struct readers *all, size_t service, address_list *addresses);
// Adds to `lost` the service's records that overran a buffer or could not be read.
int readers_count_lost(struct readers *all, size_t service, uint64_t *lost);
void readers_stop(struct readers *all);
