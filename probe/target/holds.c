#include "target/holds.h"

#include "common/clock.h"
#include "common/loader.h"
#include "common/procfs.h"
#include "target/maps.h"
#include "target/sideband.h"
#include "target/tracee.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/perf_event.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/eventfd.h>

enum { PAGES_FOR_EACH_CPU = 8, STACK_SIZE = 256 * 1024, IDLE_THREADS_MAX = 2, THREADS_MAX = 2048 };
// A supervisor that is stuck, as on a full stderr, must not keep a process waiting.
#define HOLD_PATIENCE_NS (5 * NS_PER_S)
// After so long the thread may be asleep in a call that ptrace would interrupt.
#define FRESH_NS (200 * 1000ULL)
#define STALE_NS NS_PER_S

typedef VEC(struct task_event) event_list;

struct holds {
	struct perf_buffer *buffer;
	struct doorbell *doorbells;
	atomic_int thread_count;
	int fd;

	pthread_mutex_t lock; // over these two
	hold_list waiting;
	bool is_closed;
};

// Where threads wait for one CPU's events.
struct post {
	struct holds *holds;
	int cpu;
	size_t buffer_index;
	pthread_mutex_t *reading;
	atomic_int idle_count;
};

// What a new thread starts with.
struct job {
	struct post *post;
	struct task_event event;
	bool has_event;
};

// libbpf's callback runs in the thread that reads, and has one context for all buffers.
static _Thread_local event_list *events_read;

static enum bpf_perf_event_ret take_record(void *context, int cpu, struct perf_event_header *header)
{
	(void)context;
	(void)cpu;
	if (header->type == PERF_RECORD_SAMPLE) // its size comes first
		memcpy(vec_push(events_read, (struct task_event){ 0 }),
		       (char *)(header + 1) + sizeof(uint32_t), sizeof(struct task_event));
	return LIBBPF_PERF_EVENT_CONT;
}

static void drop_hold(struct hold *hold)
{
	if (--hold->owners)
		return;
	sem_destroy(&hold->released);
	free(hold);
}

void hold_release(struct hold *hold, enum release release)
{
	hold->release = release;
	sem_post(&hold->released);
	drop_hold(hold);
}

// Gives the event to the supervisor, and waits for its answer if the thread is stopped.
static enum release hand_over(struct holds *holds, struct hold model, bool waits)
{
	struct timespec deadline = clock_timespec(clock_now_ns() + HOLD_PATIENCE_NS);
	struct hold *hold = xmemdup(&model, sizeof model);
	enum release release = RELEASE_NOW;

	hold->owners = 2;
	sem_init(&hold->released, false, 0);
	pthread_mutex_lock(&holds->lock);
	if (holds->is_closed)
		hold_release(hold, RELEASE_NOW);
	else
		vec_push(&holds->waiting, hold);
	pthread_mutex_unlock(&holds->lock);
	eventfd_write(holds->fd, 1);
	// NOLINTBEGIN(clang-analyzer-unix.Malloc): this thread is one of the owners
	if (waits &&
	    !TEMP_FAILURE_RETRY(sem_clockwait(&hold->released, CLOCK_MONOTONIC, &deadline)))
		release = hold->release;
	drop_hold(hold);
	// NOLINTEND(clang-analyzer-unix.Malloc)
	return release;
}

// Should we be stopped meanwhile, the timer's SIGCONT makes us finish.
static enum release wait_for_release(struct holds *holds, struct hold hold)
{
	struct sigevent resume = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	struct timespec period = clock_timespec(100 * NS_PER_MS);
	timer_t timer;
	bool has_timer = !timer_create(CLOCK_MONOTONIC, &resume, &timer);
	enum release release;

	if (has_timer)
		timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL);
	release = hand_over(holds, hold, true);
	if (has_timer)
		timer_delete(timer);
	return release;
}

// Returns false if the thread is still ours, as it was killed. The end of this one gives it back.
static bool hold_until_released(struct holds *holds, const struct task_event *event)
{
	struct tracee tracee = { .tid = (pid_t)event->tid };
	struct hold hold = { .event = *event };
	enum release release;

	hold.is_held = tracee_wait(&tracee) && tracee.ip == event->ip;
	release = wait_for_release(holds, hold);
	if (hold.is_held && release == RELEASE_UNTIL_LOADED) {
		hold.is_loaded = true;
		hold.is_held = tracee_run_while_mapping(&tracee);
		wait_for_release(holds, hold);
	} else if (hold.is_held && release == RELEASE_WITHOUT_TRAP) {
		tracee_undo_trap(&tracee, event->address);
	}
	return tracee_detach(&tracee);
}

static bool seize(const struct post *post, const struct task_event *event)
{
	uint64_t age = clock_now_ns() - event->time_ns;
	bool is_seized = age < STALE_NS &&
			 (age < FRESH_NS || !thread_is_asleep((pid_t)event->tid)) &&
			 tracee_seize((pid_t)event->tid);

	post->holds->doorbells[post->cpu].answered_tid = event->tid;
	return is_seized;
}

static void *serve(void *argument);

// The thread inherits its creator's CPU and priority.
static bool start_thread(struct job job, pthread_t *thread)
{
	struct holds *holds = job.post->holds;
	struct job *own = xmemdup(&job, sizeof job);
	pthread_attr_t attributes;
	bool is_started;

	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, STACK_SIZE);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	job.post->idle_count++;
	is_started = ++holds->thread_count <= THREADS_MAX &&
		     !(errno = pthread_create(thread, &attributes, serve, own));
	pthread_attr_destroy(&attributes);
	if (!is_started) {
		job.post->idle_count--;
		holds->thread_count--;
		free(own);
	}
	return is_started;
}

// Returns false if this thread is to end.
static bool take_event(struct post *post, const struct task_event *event)
{
	pthread_t successor;

	if (!event->wants_hold || !seize(post, event)) {
		hand_over(post->holds, (struct hold){ .event = *event }, false);
		return true;
	}
	if (--post->idle_count == 0)
		start_thread((struct job){ .post = post }, &successor);
	if (!hold_until_released(post->holds, event) || post->idle_count >= IDLE_THREADS_MAX)
		return false;
	post->idle_count++;
	return true;
}

// A hold takes a whole thread, so all but the last one of a batch get threads of their own.
static bool take_events(struct post *post, event_list *events)
{
	int fd = perf_buffer__buffer_fd(post->holds->buffer, post->buffer_index);
	pthread_t thread;

	events->count = 0;
	events_read = events;
	poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1);
	pthread_mutex_lock(post->reading);
	perf_buffer__consume_buffer(post->holds->buffer, post->buffer_index);
	pthread_mutex_unlock(post->reading);
	for (size_t i = 0; i + 1 < events->count; i++)
		if (!events->items[i].wants_hold ||
		    !start_thread((struct job){ post, events->items[i], true }, &thread))
			hand_over(post->holds, (struct hold){ .event = events->items[i] }, false);
	return !events->count || take_event(post, &events->items[events->count - 1]);
}

static void *serve(void *argument)
{
	struct job job = *(struct job *)argument;
	event_list events = { 0 };

	free(argument);
	if (!job.has_event || take_event(job.post, &job.event))
		while (take_events(job.post, &events))
			;
	vec_free(&events);
	job.post->holds->thread_count--;
	return NULL;
}

static bool open_post(const struct post *model, const cpu_set_t *cpus, bool *is_ahead)
{
	struct sched_param highest = { sched_get_priority_max(SCHED_FIFO) };
	pthread_t thread;

	if (!start_thread((struct job){ .post = xmemdup(model, sizeof *model) }, &thread))
		return false;
	*is_ahead = !pthread_setaffinity_np(thread, sizeof *cpus, cpus) &&
		    !pthread_setschedparam(thread, SCHED_FIFO, &highest);
	return true;
}

static bool attend_cpu(struct holds *holds, int cpu, size_t buffer_index, cpu_set_t others)
{
	struct post post = { .holds = holds,
			     .cpu = cpu,
			     .buffer_index = buffer_index,
			     .reading = xcalloc(1, sizeof(pthread_mutex_t)) };
	int fd = perf_buffer__buffer_fd(holds->buffer, buffer_index);
	bool is_ahead;
	cpu_set_t own;

	// From Linux 6.10 on, an event resumes us if we were stopped.
	fcntl(fd, F_SETOWN, getpid());
	fcntl(fd, F_SETSIG, SIGCONT);
	fcntl(fd, F_SETFL, O_ASYNC);
	pthread_mutex_init(post.reading, NULL);
	CPU_ZERO(&own);
	CPU_SET(cpu, &own);
	CPU_CLR(cpu, &others);
	if (!open_post(&post, &own, &is_ahead))
		return false;
	holds->doorbells[cpu].hook_waits = !is_ahead && CPU_COUNT(&others);
	return !holds->doorbells[cpu].hook_waits || open_post(&post, &others, &is_ahead);
}

// libbpf makes a buffer for each CPU that is online, in order.
static bool attend_cpus(struct holds *holds)
{
	size_t count = perf_buffer__buffer_cnt(holds->buffer), index = 0;
	sigset_t all, before;
	bool is_ready = true;
	cpu_set_t allowed;

	sched_getaffinity(0, sizeof allowed, &allowed);
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	for (int cpu = 0; cpu < libbpf_num_possible_cpus() && index < count && is_ready; cpu++)
		if (cpu_is_online(cpu))
			is_ready = attend_cpu(holds, cpu, index++, allowed);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return is_ready;
}

struct holds *holds_open(int events_map_fd, struct doorbell *doorbells)
{
	struct perf_event_attr attributes = { .size = sizeof attributes,
					      .type = PERF_TYPE_SOFTWARE,
					      .config = PERF_COUNT_SW_BPF_OUTPUT,
					      .sample_type = PERF_SAMPLE_RAW,
					      .sample_period = 1,
					      .wakeup_events = 1 };
	struct holds *holds = xcalloc(1, sizeof *holds);

	holds->doorbells = doorbells;
	holds->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
	pthread_mutex_init(&holds->lock, NULL);
	if (holds->fd >= 0)
		holds->buffer = perf_buffer__new_raw(events_map_fd, PAGES_FOR_EACH_CPU, &attributes,
						     take_record, NULL, NULL);
	if (!holds->buffer) {
		perf_refuse();
		free(holds);
		return NULL;
	}
	if (attend_cpus(holds))
		return holds;
	diag_note("cannot start a thread for each CPU: %m; raise 'ulimit -u' or the memory limit");
	return NULL;
}

int holds_fd(const struct holds *holds)
{
	return holds->fd;
}

void holds_take(struct holds *holds, hold_list *list)
{
	eventfd_t ignored;

	eventfd_read(holds->fd, &ignored);
	pthread_mutex_lock(&holds->lock);
	vec_each(hold, &holds->waiting)
		vec_push(list, *hold);
	holds->waiting.count = 0;
	pthread_mutex_unlock(&holds->lock);
}

void holds_close(struct holds *holds)
{
	pthread_mutex_lock(&holds->lock);
	holds->is_closed = true;
	vec_each(hold, &holds->waiting)
		hold_release(*hold, RELEASE_NOW);
	vec_free(&holds->waiting);
	pthread_mutex_unlock(&holds->lock);
}
