// The reading side of bpf/ring.h.
#pragma once

#include <stddef.h>
#include <stdint.h>

struct ring;
typedef void ring_handler(void *context, const void *record, size_t size);

// `asleep` is the shared word that producers pass to ring_wake_reader.
struct ring *ring_open(int map_fd, size_t size, size_t largest_record, uint32_t *asleep);
// Hands over the records that were there at the call, and returns how many.
size_t ring_drain(struct ring *ring, ring_handler *handler, void *context);
// The same, but it also waits for those that were still being written.
void ring_drain_fully(struct ring *ring, ring_handler *handler, void *context);
// Returns when a drain is due, at a stop request, when other_fd (or -1) is readable, or at the
// deadline (of clock_now_ns, or NEVER).
void ring_wait(struct ring *ring, int other_fd, uint64_t deadline);
void ring_close(struct ring *ring);
