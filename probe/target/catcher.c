#include "target/catcher.h"

#include "common/clock.h"
#include "target/process.h"

#include <bpf/bpf.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ptrace.h>

#define CLAIM_PATIENCE_NS (200 * NS_PER_MS)
// A stop's SIGCHLD goes to the whole process, so stops are looked for by the clock.
#define FIRST_NAP_NS (15 * 1000ULL)
#define LONGEST_NAP_NS (100 * NS_PER_MS)

static bool pass_on(struct catcher *catcher, const struct hold *hold)
{
	if (!queue_has_room(&catcher->events))
		return false;
	queue_put(&catcher->events, *hold);
	eventfd_write(catcher->post.events_fd, 1);
	return true;
}

// Should we be stopped during a hold, the timer's SIGCONT makes us finish it.
static void set_count(struct catcher *catcher, size_t count)
{
	struct timespec period = clock_timespec(count ? LONGEST_NAP_NS : 0);

	if (!count != !catcher->count)
		timer_settime(catcher->resume_timer, 0, &(struct itimerspec){ period, period },
			      NULL);
	__atomic_fetch_add(&catcher->post.maps.control->held_count, count - catcher->count,
			   __ATOMIC_RELAXED);
	catcher->count = count;
}

// Spins, as the thread that is to be held would get this CPU if we slept. The deadline is for the
// case that the claim's holder cannot run.
static void take_claim(atomic_bool *claim)
{
	uint64_t deadline = clock_now_ns() + CLAIM_PATIENCE_NS;

	while (atomic_exchange(claim, true) && clock_now_ns() < deadline)
		;
}

// If the supervisor has stopped taking events, each further hold would last until it is given up.
static bool is_supervisor_stuck(const struct catcher *catcher, uint64_t now)
{
	size_t read = catcher->events.read;

	return read != catcher->events.written &&
	       now > catcher->events.items[read % QUEUE_SIZE].event.time_ns + HOLD_PATIENCE_NS;
}

static bool can_hold(const struct catcher *catcher, const struct task_event *event)
{
	uint64_t now = clock_now_ns();

	return event->kernel_tid && event->wants_hold && catcher->count < CAUGHT_MAX &&
	       now < event->time_ns + HOLD_PATIENCE_NS && !is_supervisor_stuck(catcher, now);
}

// The event may come to several catchers. Returns false if another has dealt with it.
static bool seize_once(const struct catcher *catcher, const struct task_event *event,
		       bool *is_seized)
{
	const struct post *post = &catcher->post;
	atomic_bool *claim = &post->claims[event->tid % CLAIMS];
	struct task_event pending = *event;
	bool is_first;

	take_claim(claim);
	is_first = !event->kernel_tid || (!bpf_map_lookup_elem(post->maps.pending_holds_fd,
							       &event->kernel_tid, &pending) &&
					  pending.time_ns == event->time_ns);
	*is_seized = is_first && can_hold(catcher, &pending) && tracee_seize((pid_t)event->tid);
	if (is_first && !bpf_map_delete_elem(post->maps.pending_holds_fd, &event->kernel_tid))
		__atomic_fetch_sub(&post->maps.control->pending_count, 1, __ATOMIC_RELAXED);
	*claim = false;
	return is_first;
}

static void take_event(struct catcher *catcher, const struct task_event *event)
{
	struct hold hold = { .event = *event };
	bool is_seized = false, is_first;

	is_first = !hold.event.wants_hold || seize_once(catcher, &hold.event, &is_seized);
	// The hook sends no trap of a thread that is under ptrace already.
	hold.is_held_by_another = is_first && !is_seized && hold.event.kind == TASK_TRAPPED &&
				  thread_is_under_ptrace((pid_t)hold.event.tid);
	if (is_seized) {
		hold.catcher = catcher;
		catcher->caught[catcher->count] =
			(struct caught){ .hold = hold, .tracee.tid = (pid_t)hold.event.tid };
		set_count(catcher, catcher->count + 1);
		catcher->nap_ns = FIRST_NAP_NS;
	} else if (is_first && !pass_on(catcher, &hold)) {
		__atomic_fetch_add(&catcher->post.maps.control->lost_events, 1, __ATOMIC_RELAXED);
	}
	catcher->post.doorbell->answered_tid = hold.event.tid;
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

// While the queue is full, the next look finds the same stop again.
static void offer(struct catcher *catcher, struct caught *caught, bool is_held)
{
	caught->hold.is_held = is_held;
	caught->hold.serial = ++catcher->serial;
	if (pass_on(catcher, &caught->hold))
		caught->state = CAUGHT_OFFERED;
}

static void resume(struct catcher *catcher, struct caught *caught, bool stops_at_calls)
{
	tracee_resume(&caught->tracee, stops_at_calls);
	catcher->nap_ns = FIRST_NAP_NS;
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
			resume(catcher, caught, true);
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
	bool is_overdue = now > caught->hold.event.time_ns + HOLD_PATIENCE_NS;

	if ((caught->state == CAUGHT_OFFERED || hold_is_half_stopped(&caught->hold)) && !is_overdue)
		return;
	tracee_look(&caught->tracee);
	if (caught->tracee.stop == STOP_DEAD)
		forget(catcher, caught);
	else if (caught->tracee.stop != STOP_NOT_YET && is_overdue &&
		 caught->state != CAUGHT_TRAPPING)
		let_go(catcher, caught);
	else if (caught->tracee.stop != STOP_NOT_YET)
		take_stop(catcher, caught);
}

static void obey(struct catcher *catcher, struct caught *caught, const struct release_order *order)
{
	enum release release = order->release;
	struct ptrace_call *call = order->call;

	if (call) {
		call->result = ptrace(call->request, caught->tracee.tid, call->address, call->data);
	} else if (release == RELEASE_UNTIL_LOADED) {
		caught->state = CAUGHT_LOADING;
		caught->hold.is_loaded = true;
		resume(catcher, caught, true);
	} else if (release == RELEASE_WITHOUT_TRAP) {
		// A trap is delivered before any other signal, so that is its next stop.
		caught->state = CAUGHT_TRAPPING;
		if (!caught->tracee.signal)
			resume(catcher, caught, false);
	} else {
		let_go(catcher, caught);
	}
}

static void take_orders(struct catcher *catcher)
{
	struct release_order order;
	eventfd_t ignored;

	eventfd_read(catcher->orders_fd, &ignored);
	while (queue_take(&catcher->orders, &order)) {
		for (size_t i = 0; i < catcher->count; i++)
			if (catcher->caught[i].state == CAUGHT_OFFERED &&
			    catcher->caught[i].hold.serial == order.serial)
				obey(catcher, &catcher->caught[i], &order);
		if (order.call)
			sem_post(&order.call->is_done);
	}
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

// Goes once through the calls that lead to a hold, so that their code is mapped and their symbols
// are bound. There is no thread 0.
static void warm_up(const struct post *post)
{
	struct task_event event = { 0 };

	bpf_map_lookup_elem(post->maps.pending_holds_fd, &event.kernel_tid, &event);
	tracee_seize(0);
}

// libbpf's reader would allocate memory for a record that wraps around the buffer's end.
static void copy_from_ring(const struct perf_event_mmap_page *ring, uint64_t position, void *bytes,
			   size_t size)
{
	const char *data = (const char *)ring + ring->data_offset;
	size_t offset = position % ring->data_size, first = MIN(size, ring->data_size - offset);

	memcpy(bytes, data + offset, first);
	memcpy((char *)bytes + first, data, size - first);
}

static void take_events(struct catcher *catcher)
{
	struct perf_event_mmap_page *ring = catcher->post.ring;
	struct perf_event_header header;
	struct task_event event;
	uint64_t head, tail;

	pthread_mutex_lock(catcher->post.reading);
	head = __atomic_load_n(&ring->data_head, __ATOMIC_ACQUIRE);
	for (tail = ring->data_tail; tail != head; tail += header.size) {
		copy_from_ring(ring, tail, &header, sizeof header);
		if (header.type != PERF_RECORD_SAMPLE)
			continue;
		// The sample's size comes first.
		copy_from_ring(ring, tail + sizeof header + sizeof(uint32_t), &event, sizeof event);
		take_event(catcher, &event);
	}
	__atomic_store_n(&ring->data_tail, tail, __ATOMIC_RELEASE);
	pthread_mutex_unlock(catcher->post.reading);
}

// At its end, the kernel lets go of the threads that it still holds.
void *catcher_run(void *argument)
{
	struct catcher *catcher = argument;
	const struct post *post = &catcher->post;
	struct pollfd fds[] = { { post->ring_fd, POLLIN, 0 }, { catcher->orders_fd, POLLIN, 0 } };

	warm_up(post);
	take_events(catcher);
	for (bool is_last = false; !is_last;) {
		struct timespec nap = clock_timespec(next_nap_ns(catcher));
		uint64_t now;

		ppoll(fds, LENGTH(fds), catcher->count ? &nap : NULL, NULL);
		take_events(catcher);
		if (fds[1].revents) {
			take_orders(catcher);
			is_last = catcher->is_ending;
		}
		now = clock_now_ns();
		for (size_t i = catcher->count; i-- > 0;)
			advance(catcher, &catcher->caught[i], now);
	}
	return NULL;
}
