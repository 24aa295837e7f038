#include "target/sideband.h"

#include "common/loader.h"

#include <errno.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sysmacros.h>
#include <time.h>

enum { PAGES_FOR_EACH_CPU = 32, RECORD_SIZE_MAX = PATH_MAX + 256 };

struct batch {
	sideband_record_list records;
	bool has_overflowed;
};

struct sideband {
	int map_fd;
	struct perf_buffer *buffer;
	struct batch unread; // taken out of the buffers, and not yet handed to the caller
	struct batch read;   // handed over by the last sideband_read
	size_t bytes_read;   // from the buffer that is being read
	bool is_for_stacks;
};

// As perf_event_open(2) describes them. Each ends with its time.
struct perf_task {
	struct perf_event_header header;
	uint32_t pid, parent, thread, parent_thread;
};

struct perf_mmap2 {
	struct perf_event_header header;
	uint32_t pid, thread;
	uint64_t start, length, offset;
	uint32_t major, minor;
	uint64_t inode, generation;
	uint32_t protection, flags;
	char path[];
};

static enum bpf_perf_event_ret take_record(void *context, int cpu, struct perf_event_header *header)
{
	const struct perf_mmap2 *mapped = (const void *)header;
	const struct perf_task *task = (const void *)header;
	struct sideband *sideband = context;
	sideband_record_list *records = &sideband->unread.records;
	struct sideband_record record = { .pid = (pid_t)task->pid, .arrival = records->count };

	(void)cpu;
	memcpy(&record.time_ns, (char *)header + header->size - sizeof record.time_ns,
	       sizeof record.time_ns);
	sideband->bytes_read += header->size;
	if (header->type == PERF_RECORD_FORK && task->pid == task->thread) {
		record.kind = SIDEBAND_FORK;
		record.parent = (pid_t)task->parent;
	} else if (header->type == PERF_RECORD_EXIT && task->pid == task->thread) {
		record.kind = SIDEBAND_LEADER_EXIT;
	} else if (header->type == PERF_RECORD_COMM &&
		   (header->misc & PERF_RECORD_MISC_COMM_EXEC)) {
		record.kind = SIDEBAND_EXEC;
	} else if (header->type == PERF_RECORD_MMAP2 &&
		   (mapped->inode || sideband->is_for_stacks)) {
		record.kind = SIDEBAND_MMAP;
		record.thread = (pid_t)mapped->thread;
		record.mapping = (struct mapping){ .start = mapped->start,
						   .end = mapped->start + mapped->length,
						   .offset = mapped->offset,
						   .inode = mapped->inode,
						   .generation = mapped->generation,
						   .device = makedev(mapped->major, mapped->minor),
						   .is_executable = true,
						   .path = xstrdup(mapped->path) };
	} else {
		return LIBBPF_PERF_EVENT_CONT;
	}
	vec_push(records, record);
	return LIBBPF_PERF_EVENT_CONT;
}

int perf_refuse(void)
{
	return diag_errno(
		"cannot watch for new processes and libraries: perf_event_open: %m; %s",
		errno == EMFILE ? "raise 'ulimit -n'"
		: errno == ENOMEM
			? "there is too little memory for its buffers"
			: "run with sudo, or with CAP_SYS_ADMIN, which Debian's kernel.perf_event_paranoid=3 asks for");
}

static size_t buffer_size(void)
{
	return (size_t)PAGES_FOR_EACH_CPU * getpagesize();
}

struct sideband *sideband_open(bool is_for_stacks)
{
	struct perf_event_attr attributes = {
		.size = sizeof attributes,
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.sample_type = PERF_SAMPLE_TIME,
		.sample_id_all = true,
		.use_clockid = true,
		.clockid = CLOCK_MONOTONIC,
		.mmap = true,
		.mmap2 = true,
		.comm = true,
		.comm_exec = true,
		.task = true,
		.watermark = true,
		.wakeup_watermark = is_for_stacks ? 1 : buffer_size() / 8,
	};
	struct sideband *sideband = xcalloc(1, sizeof *sideband);
	int error;

	sideband->is_for_stacks = is_for_stacks;
	// libbpf wants a map to put the events in, though no program uses it.
	sideband->map_fd = bpf_map_create(BPF_MAP_TYPE_PERF_EVENT_ARRAY, "sideband", 4, 4,
					  libbpf_num_possible_cpus(), NULL);
	if (sideband->map_fd >= 0)
		sideband->buffer = perf_buffer__new_raw(sideband->map_fd, PAGES_FOR_EACH_CPU,
							&attributes, take_record, sideband, NULL);
	if (sideband->buffer)
		return sideband;
	error = perf_refuse();
	sideband_close(sideband);
	errno = -error;
	return NULL;
}

int sideband_fd(const struct sideband *sideband)
{
	return perf_buffer__epoll_fd(sideband->buffer);
}

static void free_batch(struct batch *batch)
{
	vec_each(record, &batch->records)
		free((char *)record->mapping.path);
	vec_free(&batch->records);
}

static int by_time(const void *left, const void *right)
{
	const struct sideband_record *a = left, *b = right;

	if (a->time_ns != b->time_ns)
		return a->time_ns < b->time_ns ? -1 : 1;
	return a->arrival < b->arrival ? -1 : 1;
}

// The kernel reports a loss only ahead of its next record on that CPU, which may never come. A
// buffer that had no room for a record tells at once.
static void read_buffers(struct sideband *sideband)
{
	for (size_t i = 0; i < perf_buffer__buffer_cnt(sideband->buffer); i++) {
		sideband->bytes_read = 0;
		perf_buffer__consume_buffer(sideband->buffer, i);
		sideband->unread.has_overflowed |=
			sideband->bytes_read + RECORD_SIZE_MAX > buffer_size();
	}
}

bool sideband_has_overflowed(const struct sideband *sideband)
{
	return sideband->read.has_overflowed;
}

const sideband_record_list *sideband_read(struct sideband *sideband)
{
	enum { PASSES_MAX = 8 };
	sideband_record_list *records = &sideband->unread.records;
	size_t known = SIZE_MAX;

	// A record's cause may have reached another CPU's buffer just after we read that.
	for (int pass = 0; pass < PASSES_MAX && records->count != known; pass++) {
		known = records->count;
		read_buffers(sideband);
	}
	if (records->count)
		qsort(records->items, records->count, sizeof *records->items, by_time);
	free_batch(&sideband->read);
	sideband->read = sideband->unread;
	sideband->unread = (struct batch){ 0 };
	return &sideband->read.records;
}

const sideband_record_list *sideband_peek(struct sideband *sideband)
{
	read_buffers(sideband);
	return &sideband->unread.records;
}

bool sideband_has_peeked(const struct sideband *sideband)
{
	return sideband->unread.records.count || sideband->unread.has_overflowed;
}

void sideband_close(struct sideband *sideband)
{
	if (!sideband)
		return;
	perf_buffer__free(sideband->buffer);
	close_pointee(&sideband->map_fd);
	free_batch(&sideband->unread);
	free_batch(&sideband->read);
	free(sideband);
}
