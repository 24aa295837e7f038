// libbpf's reader maps the data twice, doubling our resident size, and publishes its position after
// each record, which pulls a cache line away from the traced process on every hit.
#include "common/ring.h"

#include "common/clock.h"
#include "common/memory.h"
#include "common/stop.h"

#include <linux/bpf.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>

enum { NAP_MS = 4, PUBLISH_BYTES = 64 * 1024, PREFETCH_BYTES = 1024 };

struct ring {
	int fd;
	size_t size, page_size, mapped_size;
	unsigned long *consumer, *producer;
	const char *data;
	uint32_t *asleep;
	size_t last_batch_bytes;
};

struct ring *ring_open(int map_fd, size_t size, size_t largest_record, uint32_t *asleep)
{
	struct ring *ring = xcalloc(1, sizeof *ring);
	size_t page = getpagesize();

	*ring = (struct ring){ .fd = map_fd, .size = size, .page_size = page, .asleep = asleep };
	// The kernel repeats the data after its end, so a record that wraps reads in one piece.
	ring->mapped_size =
		page + size + MIN(size, roundup(largest_record + BPF_RINGBUF_HDR_SZ, page));
	ring->consumer = mmap(NULL, page, PROT_READ | PROT_WRITE, MAP_SHARED, map_fd, 0);
	ring->producer = mmap(NULL, ring->mapped_size, PROT_READ, MAP_SHARED, map_fd, (off_t)page);
	if (ring->consumer == MAP_FAILED || ring->producer == MAP_FAILED) {
		diag_note("cannot map the ring buffer: %m");
		ring_close(ring);
		return NULL;
	}
	ring->data = (const char *)ring->producer + page;
	return ring;
}

size_t ring_drain(struct ring *ring, ring_handler *handler, void *context)
{
	unsigned long start = *ring->consumer, at = start, published = start;
	unsigned long end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);
	size_t count = 0;

	while (at != end) {
		const char *header = ring->data + (at & (ring->size - 1));
		uint32_t word = __atomic_load_n((const uint32_t *)header, __ATOMIC_ACQUIRE);
		uint32_t size = word & ~BPF_RINGBUF_DISCARD_BIT;

		if (word & BPF_RINGBUF_BUSY_BIT)
			break;
		__builtin_prefetch(header + PREFETCH_BYTES);
		if (!(word & BPF_RINGBUF_DISCARD_BIT)) {
			handler(context, header + BPF_RINGBUF_HDR_SZ, size);
			count++;
		}
		at += roundup(BPF_RINGBUF_HDR_SZ + size, 8);
		if (at - published >= PUBLISH_BYTES)
			__atomic_store_n(ring->consumer, published = at, __ATOMIC_RELEASE);
	}
	__atomic_store_n(ring->consumer, at, __ATOMIC_RELEASE);
	ring->last_batch_bytes = at - start;
	return count;
}

void ring_drain_fully(struct ring *ring, ring_handler *handler, void *context)
{
	unsigned long end = __atomic_load_n(ring->producer, __ATOMIC_ACQUIRE);

	for (ring_drain(ring, handler, context); *ring->consumer < end;
	     ring_drain(ring, handler, context))
		sched_yield();
}

void ring_wait(struct ring *ring, int other_fd, uint64_t deadline)
{
	struct pollfd fds[] = { { .fd = stop_fd(), .events = POLLIN },
				{ .fd = other_fd, .events = POLLIN },
				{ .fd = ring->fd, .events = POLLIN } };

	if (ring->last_batch_bytes > ring->size / 16)
		return;
	if (ring->last_batch_bytes) {
		// While records flow we come back by the clock, and producers wake nobody.
		poll(fds, 2, clock_ms_until(MIN(deadline, clock_now_ns() + NAP_MS * NS_PER_MS)));
		return;
	}
	__atomic_store_n(ring->asleep, 1, __ATOMIC_SEQ_CST);
	poll(fds, 3, clock_ms_until(deadline));
}

void ring_close(struct ring *ring)
{
	if (!ring)
		return;
	munmap(ring->consumer, ring->page_size);
	munmap(ring->producer, ring->mapped_size);
	free(ring);
}
