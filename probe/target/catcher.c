#include "target/catcher.h"

#include "common/clock.h"
#include "target/maps.h"

#include <poll.h>
#include <signal.h>
#include <string.h>

// A supervisor that is stuck, as on a full stderr, must not keep a process waiting.
#define HOLD_PATIENCE_NS (5 * NS_PER_S)
// After so long the thread may be asleep in a call that ptrace would interrupt.
#define FRESH_NS (200 * 1000ULL)
#define STALE_NS NS_PER_S
// A stop's SIGCHLD goes to the whole process, so stops are looked for by the clock.
#define FIRST_NAP_NS (15 * 1000ULL)
#define LONGEST_NAP_NS (100 * NS_PER_MS)

// libbpf has one context for all buffers.
static _Thread_local struct catcher *own;

static bool pass_on(const struct catcher *catcher, const struct hold *hold)
{
	if (write(catcher->events_fd, hold, sizeof *hold) == sizeof *hold)
		return true;
	__atomic_fetch_add(catcher->lost_events, 1, __ATOMIC_RELAXED);
	return false;
}

// Should we be stopped during a hold, the timer's SIGCONT makes us finish it.
static void set_count(struct catcher *catcher, size_t count)
{
	struct timespec period = clock_timespec(count ? LONGEST_NAP_NS : 0);

	if (!count != !catcher->count)
		timer_settime(catcher->resume_timer, 0, &(struct itimerspec){ period, period },
			      NULL);
	catcher->count = count;
}

static bool seize(const struct task_event *event)
{
	uint64_t age = clock_now_ns() - event->time_ns;

	return age < STALE_NS && (age < FRESH_NS || thread_state((pid_t)event->tid) != 'S') &&
	       tracee_seize((pid_t)event->tid);
}

enum bpf_perf_event_ret catcher_take_record(void *context, int cpu,
					    struct perf_event_header *header)
{
	struct hold hold = { .release_fd = -1 };

	(void)context;
	(void)cpu;
	if (header->type != PERF_RECORD_SAMPLE)
		return LIBBPF_PERF_EVENT_CONT;
	// The sample's size comes first.
	memcpy(&hold.event, (char *)(header + 1) + sizeof(uint32_t), sizeof hold.event);
	if (hold.event.wants_hold && own->count < CAUGHT_MAX && seize(&hold.event)) {
		hold.release_fd = own->orders[1];
		own->caught[own->count] =
			(struct caught){ .hold = hold, .tracee.tid = (pid_t)hold.event.tid };
		set_count(own, own->count + 1);
		own->nap_ns = FIRST_NAP_NS;
	} else {
		pass_on(own, &hold);
	}
	own->doorbell->answered_tid = hold.event.tid;
	return LIBBPF_PERF_EVENT_CONT;
}

static void forget(struct catcher *catcher, struct caught *caught)
{
	*caught = catcher->caught[catcher->count - 1];
	set_count(catcher, catcher->count - 1);
}

// A thread that was killed meanwhile is kept until its death can be passed on to its parent.
static void let_go(struct catcher *catcher, struct caught *caught)
{
	if (tracee_detach(&caught->tracee))
		forget(catcher, caught);
	else
		caught->state = CAUGHT_LOADING;
	catcher->nap_ns = FIRST_NAP_NS;
}

static void offer(struct catcher *catcher, struct caught *caught, bool is_held)
{
	caught->state = CAUGHT_OFFERED;
	caught->offered_ns = clock_now_ns();
	caught->hold.is_held = is_held;
	caught->hold.serial = ++catcher->serial;
	if (!pass_on(catcher, &caught->hold))
		let_go(catcher, caught);
}

static void take_stop(struct catcher *catcher, struct caught *caught)
{
	struct tracee *tracee = &caught->tracee;

	switch (caught->state) {
	case CAUGHT_STOPPING:
		offer(catcher, caught, tracee->ip == caught->hold.event.ip);
		break;
	case CAUGHT_LOADING:
		if (tracee->stop == STOP_WHILE_MAPPING)
			tracee_resume(tracee, true);
		else
			offer(catcher, caught, tracee->stop == STOP_BEFORE_OTHER_CALL);
		break;
	case CAUGHT_TRAPPING:
		tracee_undo_trap(tracee, caught->hold.event.address);
		let_go(catcher, caught);
		break;
	case CAUGHT_OFFERED:
		break;
	}
}

static void advance(struct catcher *catcher, struct caught *caught, uint64_t now)
{
	if (caught->state == CAUGHT_OFFERED) {
		if (now > caught->offered_ns + HOLD_PATIENCE_NS)
			let_go(catcher, caught);
		return;
	}
	tracee_look(&caught->tracee);
	if (caught->tracee.stop == STOP_NOT_YET)
		return;
	catcher->nap_ns = FIRST_NAP_NS;
	if (caught->tracee.stop == STOP_DEAD)
		forget(catcher, caught);
	else
		take_stop(catcher, caught);
}

static void obey(struct catcher *catcher, struct caught *caught, enum release release)
{
	catcher->nap_ns = FIRST_NAP_NS;
	if (release == RELEASE_UNTIL_LOADED) {
		caught->state = CAUGHT_LOADING;
		caught->hold.is_loaded = true;
		tracee_resume(&caught->tracee, true);
	} else if (release == RELEASE_WITHOUT_TRAP) {
		// A trap is delivered before any other signal, so that is its next stop.
		caught->state = CAUGHT_TRAPPING;
		if (!caught->tracee.signal)
			tracee_resume(&caught->tracee, false);
	} else {
		let_go(catcher, caught);
	}
}

// Returns false at the last one.
static bool take_orders(struct catcher *catcher)
{
	struct release_order order = { 0 };

	while (order.serial != LAST_ORDER &&
	       read(catcher->orders[0], &order, sizeof order) == sizeof order)
		for (size_t i = 0; i < catcher->count; i++)
			if (catcher->caught[i].state == CAUGHT_OFFERED &&
			    catcher->caught[i].hold.serial == order.serial)
				obey(catcher, &catcher->caught[i], order.release);
	return order.serial != LAST_ORDER;
}

static uint64_t next_nap_ns(struct catcher *catcher)
{
	uint64_t nap_ns = catcher->nap_ns;

	catcher->nap_ns = MIN(2 * nap_ns, LONGEST_NAP_NS);
	for (size_t i = 0; i < catcher->count; i++)
		if (catcher->caught[i].state != CAUGHT_OFFERED)
			return nap_ns;
	return LONGEST_NAP_NS;
}

// At its end, the kernel lets go of the threads that it still holds.
void *catcher_run(void *argument)
{
	struct catcher *catcher = own = argument;
	struct pollfd fds[] = { { perf_buffer__buffer_fd(catcher->buffer, catcher->buffer_index),
				  POLLIN, 0 },
				{ catcher->orders[0], POLLIN, 0 } };

	while (!fds[1].revents || take_orders(catcher)) {
		struct timespec nap = clock_timespec(next_nap_ns(catcher));
		uint64_t now;

		ppoll(fds, LENGTH(fds), catcher->count ? &nap : NULL, NULL);
		pthread_mutex_lock(catcher->reading);
		perf_buffer__consume_buffer(catcher->buffer, catcher->buffer_index);
		pthread_mutex_unlock(catcher->reading);
		now = clock_now_ns();
		for (size_t i = catcher->count; i-- > 0;)
			advance(catcher, &catcher->caught[i], now);
	}
	return NULL;
}
