// The thread that takes one CPU's task events, and does all ptrace calls for the threads that it
// holds. While it sleeps, the thread that it is to stop can run. So on that path it shares no
// lock with the supervisor, opens no file, and takes no page fault, which may wait for the mmap
// lock.
#pragma once

#include "target/holds.h"
#include "target/tracee.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

enum { CAUGHT_MAX = 256, QUEUE_SIZE = 256, CLAIMS = 64 };

// For one thread that writes and one that reads. The counts only grow.
#define QUEUE(type)                           \
	struct {                              \
		_Atomic size_t written, read; \
		type items[QUEUE_SIZE];       \
	}
#define queue_has_room(queue) ((queue)->written - (queue)->read < QUEUE_SIZE)
#define queue_put(queue, item) \
	((queue)->items[(queue)->written % QUEUE_SIZE] = (item), (queue)->written++)
#define queue_take(queue, item)               \
	((queue)->read != (queue)->written && \
	 (*(item) = (queue)->items[(queue)->read % QUEUE_SIZE], ++(queue)->read))

struct caught {
	enum {
		CAUGHT_STOPPING,
		CAUGHT_OFFERED, // to the supervisor
		CAUGHT_LOADING,
		CAUGHT_TRAPPING, // on its way to the delivery of its SIGTRAP
	} state;
	struct hold hold;
	struct tracee tracee;
};

struct ptrace_call {
	int request;
	uint64_t address;
	void *data;
	long result;
	sem_t is_done;
};

struct release_order {
	uint64_t serial;
	enum release release;
	struct ptrace_call *call; // to make in place of a release; or NULL
};

// One CPU's perf buffer, and what its catcher shares with the others. Without real-time priority, a
// second catcher serves the same buffer from another CPU.
struct post {
	struct perf_event_mmap_page *ring;
	int ring_fd;
	pthread_mutex_t *reading;
	struct doorbell *doorbell;
	struct hook_maps maps;
	atomic_bool *claims; // CLAIMS of them, by thread id, which all catchers share
	int events_fd;	     // the eventfd that tells of `events`
};

struct catcher {
	struct post post;
	pthread_t thread;
	int orders_fd; // the eventfd that tells of `orders` and `is_ending`
	_Atomic bool is_ending;
	QUEUE(struct hold) events;
	QUEUE(struct release_order) orders;

	timer_t resume_timer;
	uint64_t serial, nap_ns;
	size_t count;
	struct caught caught[CAUGHT_MAX];
};

// The thread's function.
void *catcher_run(void *argument);
