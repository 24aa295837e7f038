// The perf transport's reader: a buffer for each CPU, merged into the order of arrival.
#pragma once

#include "common/ring.h"
#include "tools/xdp/packet.h"

#include <stdbool.h>

struct perf;

// `size` is that of each CPU's buffer, and a power of two. With `paired`, each packet is followed
// by a record that holds its verdict. Call perf_close whatever this returns.
int perf_open(struct perf **opened, int map_fd, int cpu_count, size_t size, bool paired);
// Hands over at least the packets that were there at the call.
void perf_drain(struct perf *perf, packet_handler *handler, void *context);
// Returns when a drain is due or at a stop request. A BPF program that finds *asleep set wakes the
// reader through the ring buffer `wakeups`.
void perf_wait(struct perf *perf, struct ring *wakeups, const uint32_t *asleep);
void perf_close(struct perf *perf);
