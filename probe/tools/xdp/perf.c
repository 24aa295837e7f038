// libbpf's perf_buffer is not used, because it empties one CPU's buffer after another. That would
// put packets out of order.
#include "tools/xdp/perf.h"

#include "common/clock.h"
#include "common/memory.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/syscall.h>

enum { NAP_MS = 4, PUBLISH_BYTES = 64 * 1024, PREFETCH_BYTES = 1024 };

struct sample {
	struct perf_event_header header;
	uint32_t raw_size;
	struct xdp_record record;
} __attribute__((packed));

// One CPU's buffer. Positions count bytes since the start.
struct cpu_buffer {
	struct perf_event_mmap_page *page;
	const uint8_t *data;
	int fd;
	uint64_t tail;	    // how far we have read
	uint64_t published; // the tail as the kernel last saw it
	uint64_t due;	    // this drain must read at least this far
	uint64_t head;	    // how far the kernel has written
	// The next whole packet, if there is one.
	struct xdp_record record;
	uint64_t bytes_at, end;
	struct xdp_record exit; // its second record, if `point` is set
	uint64_t exit_bytes_at;
};

struct perf {
	VEC(struct cpu_buffer) buffers;
	struct cpu_buffer **ready; // the buffers that have a next packet
	size_t size, fullest;
	bool paired;
	uint8_t unwrapped[UINT16_MAX];
};

static int open_buffer(struct perf *perf, int map_fd, int cpu)
{
	// Nothing polls these descriptors, so the watermark makes their wake-ups as rare as
	// possible.
	struct perf_event_attr attr = { .size = sizeof attr,
					.type = PERF_TYPE_SOFTWARE,
					.config = PERF_COUNT_SW_BPF_OUTPUT,
					.sample_type = PERF_SAMPLE_RAW,
					.sample_period = 1,
					.watermark = true,
					.wakeup_watermark = perf->size };
	int fd = (int)syscall(SYS_perf_event_open, &attr, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
	uint8_t *memory;

	if (fd < 0 && errno == ENODEV) // the CPU is offline
		return 0;
	if (fd < 0)
		return diag_errno(
			"cannot open a perf buffer: %m; use --transport ring, or run with sudo"
			" or CAP_PERFMON (CAP_SYS_ADMIN if perf_event_paranoid is over 2)");
	memory = mmap(NULL, getpagesize() + perf->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED) {
		int error = diag_errno(
			"cannot map a perf buffer: %m; add CAP_IPC_LOCK, or ask for less with -B");

		close(fd);
		return error;
	}
	vec_push(&perf->buffers, (struct cpu_buffer){ .page = (void *)memory,
						      .data = memory + getpagesize(),
						      .fd = fd });
	if (bpf_map_update_elem(map_fd, &cpu, &fd, BPF_ANY))
		return diag_errno("cannot give a perf buffer to the BPF program: %m");
	return 0;
}

int perf_open(struct perf **opened, int map_fd, int cpu_count, size_t size, bool paired)
{
	struct perf *perf = xcalloc(1, sizeof *perf);
	int error = 0;

	*opened = perf;
	perf->ready = xcalloc(cpu_count, sizeof *perf->ready);
	perf->size = size;
	perf->paired = paired;
	for (int cpu = 0; cpu < cpu_count && !error; cpu++)
		error = open_buffer(perf, map_fd, cpu);
	return error;
}

// Returns the bytes at a position in one piece. Bytes that wrap around the buffer's end are copied,
// and the copy is valid until the next call.
static const void *view(struct perf *perf, const struct cpu_buffer *buffer, uint64_t at,
			size_t size)
{
	size_t offset = at & (perf->size - 1), before_end = perf->size - offset;

	__builtin_prefetch(buffer->data + offset + PREFETCH_BYTES);
	if (size <= before_end)
		return buffer->data + offset;
	memcpy(mempcpy(perf->unwrapped, buffer->data + offset, before_end), buffer->data,
	       size - before_end);
	return perf->unwrapped;
}

// Skips PERF_RECORD_LOST, and any packet that no verdict follows, because the verdict was hidden or
// did not fit. The BPF program has already counted all of these.
static bool find_packet(struct perf *perf, struct cpu_buffer *buffer)
{
	for (uint64_t at = buffer->tail; at != buffer->head;) {
		const struct sample *sample = view(perf, buffer, at, sizeof *sample);
		uint64_t start = at;

		at += sample->header.size;
		if (sample->header.type != PERF_RECORD_SAMPLE)
			continue;
		if (perf->paired && sample->record.verdict != XDP_NO_VERDICT) {
			buffer->record.verdict = sample->record.verdict;
			buffer->exit = sample->record;
			buffer->exit_bytes_at = start + sizeof *sample;
		} else {
			buffer->record = sample->record;
			buffer->bytes_at = start + sizeof *sample;
			buffer->tail = start;
			if (perf->paired)
				continue;
		}
		buffer->end = at;
		return true;
	}
	return false;
}

static void publish(struct cpu_buffer *buffer)
{
	__atomic_store_n(&buffer->page->data_tail, buffer->published = buffer->tail,
			 __ATOMIC_RELEASE);
}

static size_t earliest(struct cpu_buffer *const *ready, size_t count)
{
	size_t first = 0;

	for (size_t i = 1; i < count; i++)
		if (ready[i]->record.time_ns < ready[first]->record.time_ns)
			first = i;
	return first;
}

void perf_drain(struct perf *perf, packet_handler *handler, void *context)
{
	size_t ready = 0, unfinished = 0;

	// The heads are read twice, and only the packets before the first reading must be handed
	// over. The second reading includes every earlier packet of the other CPUs, so the merge
	// never hands over a packet before an older one.
	vec_each(buffer, &perf->buffers)
		buffer->due = __atomic_load_n(&buffer->page->data_head, __ATOMIC_ACQUIRE);
	perf->fullest = 0;
	vec_each(buffer, &perf->buffers) {
		uint64_t seen = buffer->head;

		buffer->head = __atomic_load_n(&buffer->page->data_head, __ATOMIC_ACQUIRE);
		// Records that are skipped fill the buffer too.
		perf->fullest = MAX(perf->fullest, buffer->head - seen);
		if (!find_packet(perf, buffer))
			continue;
		perf->fullest = MAX(perf->fullest, buffer->head - buffer->tail);
		perf->ready[ready++] = buffer;
		unfinished += buffer->tail < buffer->due;
	}
	while (unfinished) {
		size_t index = earliest(perf->ready, ready);
		struct cpu_buffer *buffer = perf->ready[index];

		handler(context, &buffer->record,
			view(perf, buffer, buffer->bytes_at, buffer->record.captured));
		if (buffer->exit.point)
			handler(context, &buffer->exit,
				view(perf, buffer, buffer->exit_bytes_at, buffer->exit.captured));
		unfinished -= buffer->tail < buffer->due;
		buffer->tail = buffer->end;
		if (buffer->tail - buffer->published >= PUBLISH_BYTES)
			publish(buffer);
		if (find_packet(perf, buffer))
			unfinished += buffer->tail < buffer->due;
		else
			perf->ready[index] = perf->ready[--ready];
	}
	vec_each(buffer, &perf->buffers)
		publish(buffer);
}

void perf_wait(struct perf *perf, struct ring *wakeups, const uint32_t *asleep)
{
	if (perf->fullest > perf->size / 16)
		return;
	if (perf->fullest) {
		poll(NULL, 0, NAP_MS);
		return;
	}
	// No memory barrier lies between a BPF program's sample and its read of `asleep`, so a
	// wake-up can be missed just as we set that flag. The first sleep is therefore short. The
	// ring carries only discarded records, which need no handler.
	ring_drain(wakeups, NULL, NULL);
	ring_wait(wakeups, -1,
		  __atomic_load_n(asleep, __ATOMIC_SEQ_CST) ? NEVER
							    : clock_now_ns() + NAP_MS * NS_PER_MS);
}

void perf_close(struct perf *perf)
{
	if (!perf)
		return;
	vec_each(buffer, &perf->buffers) {
		munmap(buffer->page, getpagesize() + perf->size);
		close(buffer->fd);
	}
	vec_free(&perf->buffers);
	free(perf->ready);
	free(perf);
}
