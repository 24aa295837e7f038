// The perf transport's reader: a buffer for each CPU, merged into the order of arrival.
#pragma once

#include "common/ring.h"
#include "tools/xdp/packet.h"

#include <stdbool.h>

struct perf;

// `size` is each buffer's, a power of two. With `paired`, a verdict's record follows each packet.
// Returns NULL after saying why not.
struct perf *perf_open(int map_fd, int cpu_count, size_t size, bool paired);
// Hands over at least the packets that were there at the call.
void perf_drain(struct perf *perf, packet_handler *handler, void *context);
// Returns when a drain is due or at a stop request. Producers that find *asleep set ring `bell`.
void perf_wait(struct perf *perf, struct ring *bell, const uint32_t *asleep);
void perf_close(struct perf *perf);
