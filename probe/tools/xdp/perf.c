// libbpf's reader empties one CPU's buffer after another, which would shuffle the packets.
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
struct lane {
	struct perf_event_mmap_page *page;
	const uint8_t *data;
	int fd;
	uint64_t tail, published, due, head;
	// The next whole packet, if any
	struct xdp_record record;
	uint64_t bytes_at, end;
	struct xdp_record exit; // its second record, if `point` is set
	uint64_t exit_bytes_at;
};

struct perf {
	VEC(struct lane) lanes;
	struct lane **ready; // the lanes that have a next packet
	size_t size, fullest;
	bool paired;
	uint8_t unwrapped[UINT16_MAX];
};

static int open_lane(struct perf *perf, int map_fd, int cpu)
{
	// Nobody polls these, so their own wake-ups are made as rare as can be.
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
		return diag_fail(
			"cannot open a perf buffer: %m; use --transport ring, or run with sudo"
			" or CAP_PERFMON (CAP_SYS_ADMIN if perf_event_paranoid is over 2)");
	memory = mmap(NULL, getpagesize() + perf->size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	if (memory == MAP_FAILED) {
		diag_note(
			"cannot map a perf buffer: %m; add CAP_IPC_LOCK, or ask for less with -B");
		close(fd);
		return -1;
	}
	vec_push(&perf->lanes,
		 (struct lane){ .page = (void *)memory, .data = memory + getpagesize(), .fd = fd });
	if (bpf_map_update_elem(map_fd, &cpu, &fd, BPF_ANY))
		return diag_fail("cannot give a perf buffer to the BPF program: %m");
	return 0;
}

struct perf *perf_open(int map_fd, int cpu_count, size_t size, bool paired)
{
	struct perf *perf = xcalloc(1, sizeof *perf);

	perf->ready = xcalloc(cpu_count, sizeof *perf->ready);
	perf->size = size;
	perf->paired = paired;
	for (int cpu = 0; cpu < cpu_count; cpu++)
		if (open_lane(perf, map_fd, cpu)) {
			perf_close(perf);
			return NULL;
		}
	return perf;
}

// The bytes at a position, in one piece until the next call.
static const void *view(struct perf *perf, const struct lane *lane, uint64_t at, size_t size)
{
	size_t offset = at & (perf->size - 1), before_end = perf->size - offset;

	__builtin_prefetch(lane->data + offset + PREFETCH_BYTES);
	if (size <= before_end)
		return lane->data + offset;
	memcpy(mempcpy(perf->unwrapped, lane->data + offset, before_end), lane->data,
	       size - before_end);
	return perf->unwrapped;
}

// Passes over the kernel's notes of loss, and packets whose verdict is hidden or found no room: the
// BPF program has counted them all.
static bool find_packet(struct perf *perf, struct lane *lane)
{
	for (uint64_t at = lane->tail; at != lane->head;) {
		const struct sample *sample = view(perf, lane, at, sizeof *sample);
		uint64_t start = at;

		at += sample->header.size;
		if (sample->header.type != PERF_RECORD_SAMPLE)
			continue;
		if (perf->paired && sample->record.verdict != XDP_NO_VERDICT) {
			lane->record.verdict = sample->record.verdict;
			lane->exit = sample->record;
			lane->exit_bytes_at = start + sizeof *sample;
		} else {
			lane->record = sample->record;
			lane->bytes_at = start + sizeof *sample;
			lane->tail = start;
			if (perf->paired)
				continue;
		}
		lane->end = at;
		return true;
	}
	return false;
}

static void publish(struct lane *lane)
{
	__atomic_store_n(&lane->page->data_tail, lane->published = lane->tail, __ATOMIC_RELEASE);
}

static size_t earliest(struct lane *const *ready, size_t count)
{
	size_t first = 0;

	for (size_t i = 1; i < count; i++)
		if (ready[i]->record.time_ns < ready[first]->record.time_ns)
			first = i;
	return first;
}

void perf_drain(struct perf *perf, packet_handler *handler, void *context)
{
	size_t ready = 0, owing = 0;

	// Only what the first look finds is due. Whatever arrived before that on another CPU is
	// within the second look, so no packet overtakes an earlier one.
	vec_each(lane, &perf->lanes)
		lane->due = __atomic_load_n(&lane->page->data_head, __ATOMIC_ACQUIRE);
	perf->fullest = 0;
	vec_each(lane, &perf->lanes) {
		uint64_t seen = lane->head;

		lane->head = __atomic_load_n(&lane->page->data_head, __ATOMIC_ACQUIRE);
		perf->fullest =
			MAX(perf->fullest, lane->head - seen); // what is passed over fills it too
		if (!find_packet(perf, lane))
			continue;
		perf->fullest = MAX(perf->fullest, lane->head - lane->tail);
		perf->ready[ready++] = lane;
		owing += lane->tail < lane->due;
	}
	while (owing) {
		size_t index = earliest(perf->ready, ready);
		struct lane *lane = perf->ready[index];

		handler(context, &lane->record,
			view(perf, lane, lane->bytes_at, lane->record.captured));
		if (lane->exit.point)
			handler(context, &lane->exit,
				view(perf, lane, lane->exit_bytes_at, lane->exit.captured));
		owing -= lane->tail < lane->due;
		lane->tail = lane->end;
		if (lane->tail - lane->published >= PUBLISH_BYTES)
			publish(lane);
		if (find_packet(perf, lane))
			owing += lane->tail < lane->due;
		else
			perf->ready[index] = perf->ready[--ready];
	}
	vec_each(lane, &perf->lanes)
		publish(lane);
}

void perf_wait(struct perf *perf, struct ring *bell, const uint32_t *asleep)
{
	if (perf->fullest > perf->size / 16)
		return;
	if (perf->fullest) {
		poll(NULL, 0, NAP_MS);
		return;
	}
	// Nothing orders a sample before its producer's look at `asleep`, so the first sleep is
	// short. The bell carries only discarded records, which need no handler.
	ring_drain(bell, NULL, NULL);
	ring_wait(bell, -1,
		  __atomic_load_n(asleep, __ATOMIC_SEQ_CST) ? NEVER
							    : clock_now_ns() + NAP_MS * NS_PER_MS);
}

void perf_close(struct perf *perf)
{
	if (!perf)
		return;
	vec_each(lane, &perf->lanes) {
		munmap(lane->page, getpagesize() + perf->size);
		close(lane->fd);
	}
	vec_free(&perf->lanes);
	free(perf->ready);
	free(perf);
}
