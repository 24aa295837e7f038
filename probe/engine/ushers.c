#include "engine/ushers.h"

#include "common/memory.h"
#include "common/procfs.h"
#include "common/thread.h"

#include <bpf/libbpf.h>
#include <sched.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>

enum { NAP_US = 200 };

struct ushers {
	int ring_fd, end_fd;
	const volatile struct doorbell *doorbells;
	cpu_set_t allowed;
	_Atomic pid_t served;
	size_t count;
	pthread_t threads[2];
};

// Returns whether any hook waits.
static bool keep_clear_of_hooks(const struct ushers *ushers)
{
	cpu_set_t clear = ushers->allowed;
	pid_t served = ushers->served;

	for (int cpu = 0; cpu < libbpf_num_possible_cpus(); cpu++)
		if (ushers->doorbells[cpu].awaits_unpatching)
			CPU_CLR(cpu, &clear);
	if (!tgkill(getpid(), served, 0))
		sched_setaffinity(served, sizeof clear, &clear);
	return !CPU_EQUAL(&clear, &ushers->allowed);
}

static void *keep_ushering(void *argument)
{
	const struct ushers *ushers = argument;
	struct epoll_event event = { EPOLLIN, { .fd = ushers->end_fd } };
	AUTO_CLOSE int epoll = epoll_create1(EPOLL_CLOEXEC);

	if (epoll_ctl(epoll, EPOLL_CTL_ADD, ushers->end_fd, &event))
		return NULL;
	event = (struct epoll_event){ EPOLLIN | EPOLLET, { .fd = ushers->ring_fd } };
	epoll_ctl(epoll, EPOLL_CTL_ADD, ushers->ring_fd, &event);
	while (TEMP_FAILURE_RETRY(epoll_wait(epoll, &event, 1, -1)) > 0 &&
	       event.data.fd == ushers->ring_fd)
		while (keep_clear_of_hooks(ushers))
			usleep(NAP_US);
	return NULL;
}

struct ushers *ushers_start(int fd, const struct doorbell *doorbells)
{
	struct ushers *ushers = xcalloc(1, sizeof *ushers);

	*ushers = (struct ushers){ .ring_fd = fd,
				   .end_fd = eventfd(0, EFD_CLOEXEC),
				   .doorbells = doorbells,
				   .served = gettid() };
	sched_getaffinity(0, sizeof ushers->allowed, &ushers->allowed);
	for (int cpu = 0; cpu < CPU_SETSIZE && ushers->count < LENGTH(ushers->threads); cpu++) {
		pthread_t *thread = &ushers->threads[ushers->count];
		cpu_set_t own;

		if (!CPU_ISSET(cpu, &ushers->allowed) ||
		    thread_start_without_signals(thread, keep_ushering, ushers))
			continue;
		ushers->count++;
		CPU_ZERO(&own);
		CPU_SET(cpu, &own);
		pthread_setaffinity_np(*thread, sizeof own, &own);
		pthread_setschedparam(*thread, SCHED_FIFO, &(struct sched_param){ 1 });
	}
	return ushers;
}

void ushers_serve_caller(struct ushers *ushers)
{
	if (ushers)
		ushers->served = gettid();
}

void ushers_finish(struct ushers *ushers)
{
	if (!ushers)
		return;
	eventfd_write(ushers->end_fd, 1);
	for (size_t i = 0; i < ushers->count; i++)
		pthread_join(ushers->threads[i], NULL);
	close_pointee(&ushers->end_fd);
	free(ushers);
}
