#include "target/holds.h"

#include "common/procfs.h"
#include "target/catcher.h"
#include "target/sideband.h"

#include <bpf/libbpf.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

enum { PAGES_FOR_EACH_CPU = 8, STACK_SIZE = 256 * 1024, STACK_IN_USE = 16 * 1024 };

// What the catchers share.
struct commons {
	atomic_bool claims[CLAIMS];
	pthread_mutex_t locks[]; // one for each CPU's buffer
};

struct holds {
	struct perf_buffer *buffer;
	struct commons *commons;
	int fd;
	VEC(struct catcher *) catchers;
};

// All that a catcher writes is mapped here. A fork write-protects other memory, and holds the mmap
// lock while it does, so a catcher would sleep in its next write. The first `untouched` bytes are
// not faulted in.
static void *map_for_catcher(size_t untouched, size_t size)
{
	char *memory = mmap(NULL, untouched + size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, untouched + size, MADV_WIPEONFORK);
	memset(memory + untouched, 0, size);
	return memory;
}

static size_t commons_size(void)
{
	return sizeof(struct commons) + libbpf_num_possible_cpus() * sizeof(pthread_mutex_t);
}

// A catcher lies just above its stack.
static void free_catcher(struct catcher *catcher)
{
	close_pointee(&catcher->orders_fd);
	munmap((char *)catcher - STACK_SIZE, STACK_SIZE + sizeof *catcher);
}

// `is_ahead` tells whether it runs on these CPUs before all else.
static int start_catcher(struct holds *holds, const struct post *post, const cpu_set_t *cpus,
			 bool *is_ahead)
{
	struct sigevent resume = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	struct sched_param highest = { sched_get_priority_max(SCHED_FIFO) };
	char *stack =
		map_for_catcher(STACK_SIZE - STACK_IN_USE, STACK_IN_USE + sizeof(struct catcher));
	struct catcher *catcher;
	pthread_attr_t attributes;
	int error;

	if (!stack)
		return -errno;
	catcher = (struct catcher *)(stack + STACK_SIZE);
	catcher->post = *post;
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, STACK_SIZE);
	if ((catcher->orders_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)) < 0 ||
	    timer_create(CLOCK_MONOTONIC, &resume, &catcher->resume_timer))
		error = -errno;
	else
		error = -pthread_create(&catcher->thread, &attributes, catcher_run, catcher);
	pthread_attr_destroy(&attributes);
	if (error) {
		free_catcher(catcher);
		return error;
	}
	vec_push(&holds->catchers, catcher);
	*is_ahead = !pthread_setaffinity_np(catcher->thread, sizeof *cpus, cpus) &&
		    !pthread_setschedparam(catcher->thread, SCHED_FIFO, &highest);
	return 0;
}

static int attend_cpu(struct holds *holds, const struct post *post, int cpu, cpu_set_t others)
{
	int fd = post->ring_fd;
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
	struct post post = { .maps = maps, .events_fd = holds->fd };
	int count = (int)perf_buffer__buffer_cnt(holds->buffer);
	sigset_t all, before;
	cpu_set_t allowed;
	int error = 0;

	if (!(holds->commons = map_for_catcher(0, commons_size())))
		return -errno;
	post.claims = holds->commons->claims;
	sched_getaffinity(0, sizeof allowed, &allowed);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	for (int cpu = 0, index = 0; cpu < libbpf_num_possible_cpus() && index < count && !error;
	     cpu++) {
		size_t size;
		void *ring;

		if (!cpu_is_online(cpu))
			continue;
		perf_buffer__buffer(holds->buffer, index, &ring, &size);
		madvise(ring, getpagesize() + size, MADV_POPULATE_READ);
		post.ring = ring;
		post.ring_fd = perf_buffer__buffer_fd(holds->buffer, index);
		post.reading = &holds->commons->locks[index++];
		post.doorbell = &maps.doorbells[cpu];
		error = attend_cpu(holds, &post, cpu, allowed);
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
						     &attributes, NULL, NULL, NULL);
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
	struct release_order order = { hold->serial, release, NULL };

	if (!hold->catcher || !queue_has_room(&hold->catcher->orders))
		return;
	queue_put(&hold->catcher->orders, order);
	eventfd_write(hold->catcher->orders_fd, 1);
}

bool hold_is_half_stopped(const struct hold *hold)
{
	const volatile struct scope_control *control = hold->catcher->post.maps.control;
	uint32_t kernel_tid = hold->event.kernel_tid;

	return control->half_stopped[kernel_tid % HALF_STOPPED_SLOTS] == kernel_tid;
}

long hold_ptrace(const struct hold *hold, int request, uint64_t address, void *data)
{
	struct ptrace_call call = {
		.request = request, .address = address, .data = data, .result = -1
	};
	struct release_order order = { .serial = hold->serial, .call = &call };

	if (!queue_has_room(&hold->catcher->orders))
		return -1;
	sem_init(&call.is_done, 0, 0);
	queue_put(&hold->catcher->orders, order);
	eventfd_write(hold->catcher->orders_fd, 1);
	TEMP_FAILURE_RETRY(sem_wait(&call.is_done));
	return call.result;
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
		free_catcher(*catcher);
	}
	vec_free(&holds->catchers);
	perf_buffer__free(holds->buffer);
	close_pointee(&holds->fd);
	if (holds->commons)
		munmap(holds->commons, commons_size());
	free(holds);
}
