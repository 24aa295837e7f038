// The thread that takes one CPU's task events, and does all ptrace calls for the threads that it
// holds. While it sleeps, the thread that it is to stop can run. So it waits for nothing but its
// own events, and allocates no memory.
#pragma once

#include "target/holds.h"
#include "target/tracee.h"

#include <bpf/libbpf.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <time.h>

enum { CAUGHT_MAX = 512 };

struct caught {
	enum {
		CAUGHT_STOPPING,
		CAUGHT_OFFERED, // to the supervisor
		CAUGHT_LOADING,
		CAUGHT_TRAPPING, // on its way to the delivery of its SIGTRAP
	} state;
	struct hold hold;
	struct tracee tracee;
	uint64_t offered_ns;
};

// The serial that ends a catcher.
#define LAST_ORDER UINT64_MAX

// What the supervisor writes to a catcher's pipe.
struct release_order {
	uint64_t serial;
	enum release release;
};

struct catcher {
	// Set by the caller:
	struct perf_buffer *buffer;
	size_t buffer_index;
	pthread_mutex_t *reading; // as two catchers may share a buffer
	struct doorbell *doorbell;
	__u32 *lost_events;
	int events_fd; // where it writes each struct hold

	int orders[2];
	pthread_t thread;
	timer_t resume_timer;
	uint64_t serial, nap_ns;
	size_t count;
	struct caught caught[CAUGHT_MAX];
};

// The thread's function, and the callback for its perf buffer.
void *catcher_run(void *catcher);
enum bpf_perf_event_ret catcher_take_record(void *context, int cpu,
					    struct perf_event_header *header);
