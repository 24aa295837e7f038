#include "target/holds.h"

#include "common/procfs.h"
#include "target/catcher.h"
#include "target/sideband.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>

enum { PAGES_FOR_EACH_CPU = 8, STACK_SIZE = 256 * 1024, PIPE_SIZE = 1 << 20 };

struct holds {
	struct perf_buffer *buffer;
	pthread_mutex_t *locks; // one for each CPU's buffer
	int events[2];
	VEC(struct catcher *) catchers;
};

// Returns false with errno set. `is_ahead` tells whether it runs on these CPUs before all else.
static bool start_catcher(struct holds *holds, const struct catcher *model, const cpu_set_t *cpus,
			  bool *is_ahead)
{
	struct sigevent resume = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	struct sched_param highest = { sched_get_priority_max(SCHED_FIFO) };
	struct catcher *catcher = xcalloc(1, sizeof *catcher);
	pthread_attr_t attributes;

	memcpy(catcher, model, offsetof(struct catcher, orders));
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	errno = 0;
	if (!pipe2(catcher->orders, O_CLOEXEC | O_NONBLOCK) &&
	    !timer_create(CLOCK_MONOTONIC, &resume, &catcher->resume_timer))
		errno = pthread_create(&catcher->thread, &attributes, catcher_run, catcher);
	pthread_attr_destroy(&attributes);
	if (errno) {
		free(catcher);
		return false;
	}
	vec_push(&holds->catchers, catcher);
	*is_ahead = !pthread_setaffinity_np(catcher->thread, sizeof *cpus, cpus) &&
		    !pthread_setschedparam(catcher->thread, SCHED_FIFO, &highest);
	return true;
}

static bool attend_cpu(struct holds *holds, const struct catcher *model, int cpu, cpu_set_t others)
{
	int fd = perf_buffer__buffer_fd(holds->buffer, model->buffer_index);
	bool is_ahead;
	cpu_set_t own;

	// From Linux 6.10 on, an event resumes us if we were stopped.
	fcntl(fd, F_SETOWN, getpid());
	fcntl(fd, F_SETSIG, SIGCONT);
	fcntl(fd, F_SETFL, O_ASYNC);
	pthread_mutex_init(model->reading, NULL);
	CPU_ZERO(&own);
	CPU_SET(cpu, &own);
	CPU_CLR(cpu, &others);
	if (!start_catcher(holds, model, &own, &is_ahead))
		return false;
	model->doorbell->hook_waits = !is_ahead && CPU_COUNT(&others);
	return !model->doorbell->hook_waits || start_catcher(holds, model, &others, &is_ahead);
}

// libbpf makes a buffer for each CPU that is online, in order.
static bool attend_cpus(struct holds *holds, struct doorbell *doorbells, __u32 *lost_events)
{
	struct catcher *model = xcalloc(1, sizeof *model);
	size_t count = perf_buffer__buffer_cnt(holds->buffer);
	sigset_t all, before;
	bool is_ready = true;
	cpu_set_t allowed;

	model->buffer = holds->buffer;
	model->lost_events = lost_events;
	model->events_fd = holds->events[1];
	holds->locks = xcalloc(count, sizeof(pthread_mutex_t));
	sched_getaffinity(0, sizeof allowed, &allowed);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	for (int cpu = 0;
	     cpu < libbpf_num_possible_cpus() && model->buffer_index < count && is_ready; cpu++) {
		if (!cpu_is_online(cpu))
			continue;
		model->reading = &holds->locks[model->buffer_index];
		model->doorbell = &doorbells[cpu];
		is_ready = attend_cpu(holds, model, cpu, allowed);
		model->buffer_index++;
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	free(model);
	return is_ready;
}

struct holds *holds_open(int events_map_fd, struct doorbell *doorbells, __u32 *lost_events)
{
	struct perf_event_attr attributes = { .size = sizeof attributes,
					      .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_BPF_OUTPUT,
					      .sample_type = PERF_SAMPLE_RAW,
					      .sample_period = 1,
					      .wakeup_events = 1 };
	struct holds *holds = xmemdup(&(struct holds){ .events = { -1, -1 } }, sizeof *holds);

	if (!pipe2(holds->events, O_CLOEXEC | O_NONBLOCK))
		holds->buffer = perf_buffer__new_raw(events_map_fd, PAGES_FOR_EACH_CPU, &attributes,
						     catcher_take_record, NULL, NULL);
	if (!holds->buffer) {
		perf_refuse();
	} else if (!attend_cpus(holds, doorbells, lost_events)) {
		diag_note(
			"cannot start a thread for each CPU: %m; raise the limit on open files, threads or memory");
	} else {
		fcntl(holds->events[0], F_SETPIPE_SZ, PIPE_SIZE);
		return holds;
	}
	holds_close(holds);
	return NULL;
}

int holds_fd(const struct holds *holds)
{
	return holds->events[0];
}

void holds_take(struct holds *holds, hold_list *list)
{
	struct hold batch[64];
	ssize_t size;

	do {
		size = read(holds->events[0], batch, sizeof batch);
		for (ssize_t i = 0; i < size / (ssize_t)sizeof *batch; i++)
			vec_push(list, batch[i]);
	} while (size == sizeof batch);
}

static void send_order(int fd, struct release_order order)
{
	// A pipe has room for an order to each thread that its catcher can hold.
	if (fd >= 0 && write(fd, &order, sizeof order) < 0)
		diag_note("cannot let a held thread go: %m; it goes on within seconds");
}

void hold_release(const struct hold *hold, enum release release)
{
	send_order(hold->release_fd, (struct release_order){ hold->serial, release });
}

void holds_close(struct holds *holds)
{
	vec_each(catcher, &holds->catchers)
		send_order((*catcher)->orders[1], (struct release_order){ .serial = LAST_ORDER });
	vec_each(catcher, &holds->catchers) {
		pthread_join((*catcher)->thread, NULL);
		timer_delete((*catcher)->resume_timer);
		close((*catcher)->orders[0]);
		close((*catcher)->orders[1]);
		free(*catcher);
	}
	vec_free(&holds->catchers);
	perf_buffer__free(holds->buffer);
	close_pointee(&holds->events[0]);
	close_pointee(&holds->events[1]);
	free(holds->locks);
	free(holds);
}
