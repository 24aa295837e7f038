#include "target/holds.h"

#include "common/procfs.h"
#include "target/catcher.h"
#include "target/sideband.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

enum { PAGES_FOR_EACH_CPU = 8, STACK_SIZE = 256 * 1024, STACK_IN_USE = 16 * 1024 };

struct holds {
	struct perf_buffer *buffer;
	pthread_mutex_t *locks; // one for each CPU's buffer
	atomic_bool claims[CLAIMS];
	int fd;
	VEC(struct catcher *) catchers;
};

static void populate(const void *start, size_t size, int advice)
{
	size_t lead = (uintptr_t)start % getpagesize();

	madvise((char *)start - lead, lead + size, advice);
}

static void populate_catcher(const struct holds *holds, const struct catcher *catcher)
{
	void *ring, *stack;
	size_t ring_size, stack_size;
	pthread_attr_t attributes;

	populate(catcher, sizeof *catcher, MADV_POPULATE_WRITE);
	populate(catcher->post.reading, sizeof(pthread_mutex_t), MADV_POPULATE_WRITE);
	if (!perf_buffer__buffer(holds->buffer, (int)catcher->post.buffer_index, &ring, &ring_size))
		populate(ring, getpagesize() + ring_size, MADV_POPULATE_READ);
	if (pthread_getattr_np(catcher->thread, &attributes))
		return;
	pthread_attr_getstack(&attributes, &stack, &stack_size);
	populate((char *)stack + stack_size - STACK_IN_USE, STACK_IN_USE, MADV_POPULATE_WRITE);
	pthread_attr_destroy(&attributes);
}

void holds_populate(const struct holds *holds)
{
	populate(holds, sizeof *holds, MADV_POPULATE_WRITE);
	vec_each(catcher, &holds->catchers)
		populate_catcher(holds, *catcher);
}

// `is_ahead` tells whether it runs on these CPUs before all else.
static int start_catcher(struct holds *holds, const struct post *post, const cpu_set_t *cpus,
			 bool *is_ahead)
{
	struct sigevent resume = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	struct sched_param highest = { sched_get_priority_max(SCHED_FIFO) };
	struct catcher *catcher = xcalloc(1, sizeof *catcher);
	pthread_attr_t attributes;
	int error;

	catcher->post = *post;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	if ((catcher->orders_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
	    timer_create(CLOCK_MONOTONIC, &resume, &catcher->resume_timer))
		error = -errno;
	else
		error = -pthread_create(&catcher->thread, &attributes, catcher_run, catcher);
	pthread_attr_destroy(&attributes);
	if (error) {
		close_pointee(&catcher->orders_fd);
		free(catcher);
		return error;
	}
	vec_push(&holds->catchers, catcher);
	*is_ahead = !pthread_setaffinity_np(catcher->thread, sizeof *cpus, cpus) &&
		    !pthread_setschedparam(catcher->thread, SCHED_FIFO, &highest);
	return 0;
}

static int attend_cpu(struct holds *holds, const struct post *post, int cpu, cpu_set_t others)
{
	int fd = perf_buffer__buffer_fd(holds->buffer, post->buffer_index);
	bool is_ahead = false;
	cpu_set_t own;
	int error;

	// From Linux 6.10 on, an event resumes us if we were stopped.
	fcntl(fd, F_SETOWN, getpid());
	fcntl(fd, F_SETSIG, SIGCONT);
	fcntl(fd, F_SETFL, O_ASYNC);
	pthread_mutex_init(post->reading, NULL);
	CPU_ZERO(&own);
	CPU_SET(cpu, &own);
	CPU_CLR(cpu, &others);
	if ((error = start_catcher(holds, post, &own, &is_ahead)))
		return error;
	post->doorbell->hook_waits = !is_ahead && CPU_COUNT(&others);
	return post->doorbell->hook_waits ? start_catcher(holds, post, &others, &is_ahead) : 0;
}

// libbpf makes a buffer for each CPU that is online, in order.
static int attend_cpus(struct holds *holds, struct hook_maps maps)
{
	struct post post = { .buffer = holds->buffer,
			     .maps = maps,
			     .claims = holds->claims,
			     .events_fd = holds->fd };
	size_t count = perf_buffer__buffer_cnt(holds->buffer);
	sigset_t all, before;
	cpu_set_t allowed;
	int error = 0;

	holds->locks = xcalloc(count, sizeof(pthread_mutex_t));
	sched_getaffinity(0, sizeof allowed, &allowed);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	for (int cpu = 0; cpu < libbpf_num_possible_cpus() && post.buffer_index < count && !error;
	     cpu++) {
		if (!cpu_is_online(cpu))
			continue;
		post.reading = &holds->locks[post.buffer_index];
		post.doorbell = &maps.doorbells[cpu];
		error = attend_cpu(holds, &post, cpu, allowed);
		post.buffer_index++;
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return error;
}

int holds_open(struct holds **opened, struct hook_maps maps)
{
	struct perf_event_attr attributes = { .size = sizeof attributes,
					      .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_BPF_OUTPUT,
					      .sample_type = PERF_SAMPLE_RAW,
					      .sample_period = 1,
					      .wakeup_events = 1 };
	struct holds *holds = xcalloc(1, sizeof *holds);
	int error;

	if ((holds->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) >= 0)
		holds->buffer = perf_buffer__new_raw(maps.events_fd, PAGES_FOR_EACH_CPU,
						     &attributes, catcher_take_record, NULL, NULL);
	if (!holds->buffer)
		error = perf_refuse();
	else if ((error = attend_cpus(holds, maps)))
		diag_note(
			"cannot start a thread for each CPU: %s; raise the limit on open files, threads or memory",
			strerror(-error));
	if (error) {
		holds_close(holds);
		return error;
	}
	holds_populate(holds);
	*opened = holds;
	return 0;
}

int holds_fd(const struct holds *holds)
{
	return holds->fd;
}

static int by_time(const void *left, const void *right)
{
	const struct hold *a = left, *b = right;

	return (a->event.time_ns > b->event.time_ns) - (a->event.time_ns < b->event.time_ns);
}

void holds_take(struct holds *holds, hold_list *list)
{
	eventfd_t ignored;
	struct hold hold;

	eventfd_read(holds->fd, &ignored);
	vec_each(catcher, &holds->catchers)
		while (queue_take(&(*catcher)->events, &hold))
			vec_push(list, hold);
	if (list->count)
		qsort(list->items, list->count, sizeof hold, by_time);
}

// The queue has room for an order to each thread that its catcher can hold.
void hold_release(const struct hold *hold, enum release release)
{
	struct release_order order = { hold->serial, release };

	if (!hold->catcher || !queue_has_room(&hold->catcher->orders))
		return;
	queue_put(&hold->catcher->orders, order);
	eventfd_write(hold->catcher->orders_fd, 1);
}

void holds_close(struct holds *holds)
{
	vec_each(catcher, &holds->catchers) {
		(*catcher)->is_ending = true;
		eventfd_write((*catcher)->orders_fd, 1);
	}
	vec_each(catcher, &holds->catchers) {
		pthread_join((*catcher)->thread, NULL);
		timer_delete((*catcher)->resume_timer);
		close((*catcher)->orders_fd);
		free(*catcher);
	}
	vec_free(&holds->catchers);
	perf_buffer__free(holds->buffer);
	close_pointee(&holds->fd);
	free(holds->locks);
	free(holds);
}
