#include "tools/footprint/reader.h"

#include "common/clock.h"
#include "common/thread.h"

#include <errno.h>
#include <kbuffer.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>

#define HASH_FUNCTION(key, length, hash) \
	((hash) = *(const uint64_t *)(key)*0x9e3779b97f4a7c15 >> 32)
#include <uthash.h>

// A CPU that does nothing but enter functions fills about this much buffer in a millisecond.
enum { FILL_KB_PER_MS = 1024, PAUSE_MS_MAX = 20 };

// Where a function record keeps its fields.
struct layout {
	unsigned short id;
	int type, flags, tid, address, return_address, size;
};

struct seen_function {
	uint64_t address;
	UT_hash_handle hh;
};

// One service on one CPU.
struct stream {
	struct tracefs_cpu *pages;
	size_t service;
	struct seen_function *seen;
	struct foreign_trail trail;
	address_list fresh;
	uint64_t repeats, unreadable;
};

struct reader {
	struct readers *all;
	int cpu;
	VEC(struct stream) streams; // by service
	struct kbuffer *parser;
	void *page;
	pthread_mutex_t lock;
	pthread_t thread;
	bool is_running;
};

struct readers {
	const struct instance *instances;
	const struct monitor *monitor;
	const struct call_filter *filter;
	struct layout layout;
	VEC(struct reader *) each;
	size_t buffer_size;
	int pause_ms;
	int quit_fd;
};

static int offset_of(struct tep_event *event, const char *name, struct layout *layout)
{
	const struct tep_format_field *field = tep_find_any_field(event, name);

	layout->size = field ? MAX(layout->size, field->offset + field->size) : INT_MAX;
	return field ? field->offset : 0;
}

static int read_layout(struct layout *layout)
{
	struct tep_handle *parser = tep_alloc();
	struct tep_event *event = NULL;
	int size;
	char *format = tracefs_event_file_read(NULL, "ftrace", "function", "format", &size);

	if (parser && format && tep_parse_format(parser, &event, format, size, "ftrace") == 0) {
		layout->id = event->id;
		layout->type = offset_of(event, "common_type", layout);
		layout->flags = offset_of(event, "common_flags", layout);
		layout->tid = offset_of(event, "common_pid", layout);
		layout->address = offset_of(event, "ip", layout);
		layout->return_address = offset_of(event, "parent_ip", layout);
	}
	free(format);
	tep_free(parser);
	if (!layout->size || layout->size == INT_MAX)
		return diag_error(EBADMSG,
				  "cannot read the format of ftrace's function records; --syscalls "
				  "measures system calls without ftrace");
	return 0;
}

static void take_record(const struct readers *all, struct stream *stream, const char *record)
{
	const struct layout *layout = &all->layout;
	struct call call = { .flags = record[layout->flags] };
	struct seen_function *function;
	unsigned short type;
	uint32_t tid;

	memcpy(&type, record + layout->type, sizeof type);
	if (type != layout->id || call.flags & CALL_IN_INTERRUPT)
		return;
	memcpy(&call.address, record + layout->address, sizeof call.address);
	HASH_FIND(hh, stream->seen, &call.address, sizeof call.address, function);
	stream->repeats += function != NULL;
	// Nearly every record is of a function that was seen before and is not muted yet.
	if (function && !(call.flags & CALL_IRQS_OFF)) {
		stream->trail.count = 0;
		return;
	}
	memcpy(&call.return_address, record + layout->return_address, sizeof call.return_address);
	memcpy(&tid, record + layout->tid, sizeof tid);
	// ftrace cannot be made to forget one thread, so it goes on recording one that has left the
	// cgroup. The check for membership leaves such records out.
	if (!call_filter_is_own_call(all->filter, &stream->trail, &call) || function ||
	    !monitor_is_member(all->monitor, all->monitor->tags[tid % FOOTPRINT_THREAD_IDS],
			       stream->service))
		return;
	function = xcalloc(1, sizeof *function);
	function->address = call.address;
	HASH_ADD(hh, stream->seen, address, sizeof function->address, function);
	vec_push(&stream->fresh, call.address);
}

// Returns whether there was a page.
static bool take_page(struct reader *reader, struct stream *stream)
{
	int size = tracefs_cpu_read(stream->pages, reader->page, true);

	if (size <= 0) {
		stream->unreadable += size < 0 && errno != EAGAIN && errno != ENODEV;
		return false;
	}
	if (kbuffer_load_subbuffer(reader->parser, reader->page)) {
		stream->unreadable++;
		return true;
	}
	for (const char *record = kbuffer_read_event(reader->parser, NULL); record;
	     record = kbuffer_next_event(reader->parser, NULL))
		if (kbuffer_event_size(reader->parser) >= reader->all->layout.size)
			take_record(reader->all, stream, record);
	return true;
}

// The number of pages is limited, so that a service that keeps filling its buffer cannot hold the
// reader here.
static void drain(struct reader *reader)
{
	pthread_mutex_lock(&reader->lock);
	vec_each(stream, &reader->streams) {
		size_t pages =
			2 + 2 * reader->all->buffer_size / tracefs_cpu_read_size(stream->pages);

		while (pages-- && take_page(reader, stream))
			;
	}
	pthread_mutex_unlock(&reader->lock);
}

// The reader runs at real-time priority on the CPU whose buffer it reads. While it works, the
// threads that fill that buffer cannot run, so it cannot fall behind. If either request is refused,
// only the buffer's size guards against loss.
static void pin_and_raise_priority(int cpu)
{
	cpu_set_t own;

	CPU_ZERO(&own);
	CPU_SET(cpu, &own);
	sched_setaffinity(0, sizeof own, &own);
	pthread_setschedparam(pthread_self(), SCHED_FIFO,
			      &(struct sched_param){ .sched_priority = 1 });
}

// The reader wakes on a timer. If it waited for data, the service's thread would run the kernel's
// wake-up code, and that would join the footprint.
static void *read_until_stopped(void *argument)
{
	struct reader *reader = argument;
	struct pollfd quit = { .fd = reader->all->quit_fd, .events = POLLIN };

	pin_and_raise_priority(reader->cpu);
	while (poll(&quit, 1, reader->all->pause_ms) <= 0)
		drain(reader);
	return NULL;
}

static int start_thread(struct reader *reader)
{
	int error = thread_start_without_signals(&reader->thread, read_until_stopped, reader);

	reader->is_running = !error;
	return error;
}

static int add_reader(struct readers *all, int cpu)
{
	struct reader *reader = xcalloc(1, sizeof *reader);
	int page_size = 0;

	*reader = (struct reader){ .all = all, .cpu = cpu, .lock = PTHREAD_MUTEX_INITIALIZER };
	vec_push(&all->each, reader);
	for (size_t i = 0; i < all->monitor->request->services.count; i++) {
		struct tracefs_cpu *pages = tracefs_cpu_open(all->instances[i].handle, cpu, true);

		if (!pages)
			return diag_errno(
				"cannot open ftrace's buffer for CPU %d: %m; each service takes "
				"an open file for each CPU ('ulimit -n')",
				cpu);
		vec_push(&reader->streams, (struct stream){ .pages = pages, .service = i });
		page_size = MAX(page_size, tracefs_cpu_read_size(pages));
	}
	reader->page = xcalloc(page_size, 1);
	reader->parser = kbuffer_alloc(KBUFFER_LSIZE_SAME_AS_HOST, KBUFFER_ENDIAN_SAME_AS_HOST);
	return reader->parser ? start_thread(reader) : diag_error(ENOMEM, "out of memory");
}

int readers_start(struct readers **started, const struct instance *instances,
		  const struct monitor *monitor, const struct call_filter *filter, size_t buffer_kb)
{
	struct readers *all = xcalloc(1, sizeof *all);
	int error;

	*all = (struct readers){ .instances = instances,
				 .monitor = monitor,
				 .filter = filter,
				 .buffer_size = buffer_kb * 1024,
				 .pause_ms =
					 (int)MIN(MAX(buffer_kb / FILL_KB_PER_MS, 1), PAUSE_MS_MAX),
				 .quit_fd = eventfd(0, EFD_CLOEXEC) };
	error = all->quit_fd < 0 ? diag_errno("cannot make an eventfd: %m")
				 : read_layout(&all->layout);
	for (int cpu = 0; !error && cpu < sysconf(_SC_NPROCESSORS_CONF); cpu++)
		error = add_reader(all, cpu);
	*started = all;
	return error;
}

void readers_catch_up(struct readers *all)
{
	vec_each(reader, &all->each)
		drain(*reader);
}

uint64_t readers_take(struct readers *all, size_t service, address_list *addresses)
{
	uint64_t repeats = 0;

	vec_each(reader, &all->each) {
		struct stream *stream = &(*reader)->streams.items[service];

		pthread_mutex_lock(&(*reader)->lock);
		vec_each(address, &stream->fresh)
			vec_push(addresses, *address);
		repeats += stream->repeats;
		stream->fresh.count = stream->repeats = 0;
		pthread_mutex_unlock(&(*reader)->lock);
	}
	return repeats;
}

int readers_count_lost(struct readers *all, size_t service, uint64_t *lost)
{
	vec_each(reader, &all->each) {
		int error = instance_count_lost(&all->instances[service], (*reader)->cpu, lost);

		if (error)
			return error;
		pthread_mutex_lock(&(*reader)->lock);
		*lost += (*reader)->streams.items[service].unreadable;
		pthread_mutex_unlock(&(*reader)->lock);
	}
	return 0;
}

static void close_stream(struct stream *stream)
{
	struct seen_function *function = stream->seen;

	HASH_CLEAR(hh, stream->seen);
	for (struct seen_function *next; function; function = next) {
		next = function->hh.next;
		free(function);
	}
	vec_free(&stream->fresh);
	tracefs_cpu_close(stream->pages);
}

static void close_reader(struct reader *reader)
{
	if (reader->is_running)
		pthread_join(reader->thread, NULL);
	vec_each(stream, &reader->streams)
		close_stream(stream);
	vec_free(&reader->streams);
	if (reader->parser)
		kbuffer_free(reader->parser);
	free(reader->page);
	free(reader);
}

void readers_stop(struct readers *all)
{
	if (!all)
		return;
	eventfd_write(all->quit_fd, 1);
	vec_each(reader, &all->each)
		close_reader(*reader);
	vec_free(&all->each);
	close_pointee(&all->quit_fd);
	free(all);
}
