// The back end that joins the results of the uprobes and of all windows.
//
// Each slot's records are in order, and so are the uprobes'. A drain merges those that were made
// before it began: whatever led to one of them was then published already.
#include "common/clock.h"
#include "stub/state.h"

#include <string.h>

// The stub wakes nobody, so the reader comes back by the clock. It comes sooner in a flood, while
// the records are still in the CPU's cache.
#define NAP_NS (4 * NS_PER_MS)
#define FLOOD_NAP_NS NS_PER_MS
enum { FLOOD_BYTES = 256 << 10 };
// For a thread that was preempted in a hit.
#define HIT_PATIENCE_NS (200 * NS_PER_MS)

static struct stubs *stubs_of(const struct backend *backend)
{
	return (struct stubs *)((char *)backend - offsetof(struct stubs, backend));
}

// Where records go.
struct outlet {
	struct stubs *stubs;
	record_handler *handler;
	void *context;
};

static void take_over_windows(struct stubs *stubs)
{
	pthread_mutex_lock(&stubs->lock);
	vec_each(window, &stubs->added)
		vec_push(&stubs->windows, *window);
	stubs->added.count = 0;
	pthread_mutex_unlock(&stubs->lock);
	vec_each(window, &stubs->windows)
		window_find_slots(stubs, *window);
}

// Tells a window what the reader has decided since.
static void steer(const struct stubs *stubs, const struct window *window)
{
	const struct control *from = stubs->uprobes->control;
	struct control *to = &window->memory->run_control;
	size_t guess_count = LOAD(stubs->guess_count);

	if (memcmp(to->guess_types, from->guess_types, guess_count) != 0)
		memcpy(to->guess_types, from->guess_types, guess_count);
	for (size_t i = 0; i < stubs->sizing.settings.question_count; i++)
		if (to->questions[i].shortest_span_ns != from->questions[i].shortest_span_ns)
			to->questions[i].shortest_span_ns = from->questions[i].shortest_span_ns;
}

// NULL for a record that is no hit or span.
static const struct schema *schema_of(const struct stubs *stubs, const struct record *record)
{
	return record->schema < SCHEMAS_MAX ? &stubs->plan->schemas[record->schema] : NULL;
}

// The -n that the reader applies; or 0. Each window stops at it too, and so does the kernel.
static uint64_t limit_of(const struct stubs *stubs, size_t question)
{
	return stubs->question_obstacles[question] ? 0
						   : stubs->plan->questions->items[question].limit;
}

static void pass_within_limit(void *context, const void *record, size_t size)
{
	const struct outlet *outlet = context;
	const struct schema *schema = schema_of(outlet->stubs, record);
	uint64_t limit = schema ? limit_of(outlet->stubs, schema->question) : 0;

	if (!limit || outlet->stubs->toward_limit[schema->question]++ < limit)
		outlet->handler(outlet->context, record, size);
}

// When the hit came that has sent it, or 0 if its order does not matter.
static uint64_t time_of(const struct stubs *stubs, const struct record *record, size_t size)
{
	const struct schema *schema = schema_of(stubs, record);
	const uint64_t *end = (const void *)record + size;

	if (!schema || !question_streams(&stubs->plan->questions->items[schema->question]))
		return 0;
	if (schema->is_end || !schema->has_value || !schema->span)
		return record->time_ns;
	return record->time_ns + end[-1 - schema->extra_count];
}

// The stub cannot tell when a thread has started. A replay must see one thread in the hits of both.
static void forget_thread_start(const struct stubs *stubs, void *record, size_t size)
{
	const struct schema *schema = schema_of(stubs, record);

	if (schema && schema->site && !stubs->question_obstacles[schema->question])
		((struct record_thread *)(record + size - schema->thread_size))->start = 0;
}

static void enqueue(void *context, const void *record, size_t size)
{
	struct stubs *stubs = context;
	struct ring_entry entry = { .size = size, .time_ns = time_of(stubs, record, size) };

	if (stubs->queue.end + ENTRY_ROOM(size) > stubs->queue.capacity) {
		stubs->queue.capacity = 2 * (stubs->queue.end + ENTRY_ROOM(size));
		stubs->queue.bytes = xreallocarray(stubs->queue.bytes, stubs->queue.capacity, 1);
	}
	memcpy(stubs->queue.bytes + stubs->queue.end, &entry, sizeof entry);
	memcpy(stubs->queue.bytes + stubs->queue.end + sizeof entry, record, size);
	forget_thread_start(stubs, stubs->queue.bytes + stubs->queue.end + sizeof entry, size);
	stubs->queue.end += ENTRY_ROOM(size);
}

// Returns the time of the first record that still waits, or NEVER.
static uint64_t pass_queue_until(struct stubs *stubs, uint64_t time_ns, record_handler *handler,
				 void *context)
{
	while (stubs->queue.start < stubs->queue.end) {
		const struct ring_entry *entry = (void *)(stubs->queue.bytes + stubs->queue.start);

		if (entry->time_ns > time_ns)
			return entry->time_ns;
		stubs->queue.start += ENTRY_ROOM(entry->size);
		handler(context, entry + 1, entry->size);
	}
	return NEVER;
}

static void compact_queue(struct stubs *stubs)
{
	stubs->queue.end -= stubs->queue.start;
	if (stubs->queue.end)
		memmove(stubs->queue.bytes, stubs->queue.bytes + stubs->queue.start,
			stubs->queue.end);
	stubs->queue.start = 0;
}

static void merge_until(struct stubs *stubs, uint64_t time_ns, record_handler *handler,
			void *context)
{
	struct outlet outlet = { stubs, handler, context };

	if (stubs->sizing.settings.features & FEATURE_LIMIT) {
		handler = pass_within_limit;
		context = &outlet;
	}
	stubs->uprobes->ops->drain(stubs->uprobes, enqueue, stubs);
	take_over_windows(stubs);
	vec_each(window, &stubs->windows)
		steer(stubs, *window);
	cursors_start(stubs);
	stubs->backend.more_rings = MIN(stubs->cursors.count + 1, stubs->windows.count);
	while (cursors_next_ns(stubs) <= time_ns) {
		uint64_t queued_ns =
			pass_queue_until(stubs, cursors_next_ns(stubs), handler, context);

		cursors_read_until(stubs, MIN(time_ns, queued_ns - 1), handler, context);
	}
	pass_queue_until(stubs, time_ns, handler, context);
	compact_queue(stubs);
	stubs->drained_bytes = cursors_finish(stubs);
}

static void keep_row(void *context, const struct row_key *key, const struct row *row)
{
	vec_push(&((struct stubs *)context)->left_rows,
		 (struct front_row){ .key = *key, .row = *row });
}

static void retire(struct stubs *stubs, struct window *window)
{
	for (uint32_t table = 0; table < 2; table++)
		window_harvest(stubs, window, table, keep_row, stubs);
	window->is_emptied = true;
	for (size_t i = 0; i < stubs->sizing.settings.question_count; i++) {
		struct totals totals = window_totals(stubs, window, i);

		totals_add(&stubs->left_totals[i], &totals);
	}
	window_free(stubs, window);
}

static void drain(struct backend *backend, record_handler *handler, void *context)
{
	struct stubs *stubs = stubs_of(backend);
	size_t kept = 0;

	vec_each(window, &stubs->windows)
		if (((*window)->is_leaving = LOAD((*window)->is_removed))) {
			window_find_slots(stubs, *window);
			window_fix_totals(stubs, *window);
		}
	merge_until(stubs, clock_now_ns(), handler, context);
	vec_each(window, &stubs->windows)
		if ((*window)->is_leaving)
			retire(stubs, *window);
		else
			stubs->windows.items[kept++] = *window;
	stubs->windows.count = kept;
}

static void wait_for_records(struct backend *backend, int other_fd, uint64_t deadline)
{
	struct stubs *stubs = stubs_of(backend);
	uint64_t nap_ns = stubs->drained_bytes > FLOOD_BYTES ? FLOOD_NAP_NS : NAP_NS;

	if (stubs->drained_bytes <= stubs->sizing.settings.ring_size / 16)
		stubs->uprobes->ops->wait(stubs->uprobes, other_fd,
					  MIN(deadline, clock_now_ns() + nap_ns));
}

// Returns once the hits that were under way at the call have ended, or at the deadline.
static void wait_for_hits(struct window *window, uint64_t deadline)
{
	for (size_t i = 0; i < window->slots.count; i++) {
		const volatile struct scratch *scratch = &window->memory->slots[i].scratch;
		struct slot_reader *slot = &window->slots.items[i];
		uint64_t uses = scratch->use_count;
		bool was_stuck = slot->is_stuck && slot->stuck_use_count == uses;

		while ((slot->is_stuck = scratch->is_busy && scratch->use_count == uses) &&
		       !was_stuck && !LOAD(window->is_removed) && clock_now_ns() < deadline)
			usleep(1);
		slot->stuck_use_count = uses;
	}
}

static void stop_windows(struct stubs *stubs)
{
	pthread_mutex_lock(&stubs->lock);
	stubs->has_ended = true;
	pthread_mutex_unlock(&stubs->lock);
	stubs_start(stubs);
}

static void end_interval(struct backend *backend, bool is_last, record_handler *handler,
			 void *context)
{
	struct stubs *stubs = stubs_of(backend);
	uint64_t deadline;

	if (is_last)
		stop_windows(stubs);
	stubs->uprobes->ops->end_interval(stubs->uprobes, is_last, enqueue, stubs);
	take_over_windows(stubs);
	vec_each(window, &stubs->windows) {
		steer(stubs, *window);
		__atomic_store_n(&(*window)->memory->run_control.interval,
				 stubs->uprobes->control->interval, __ATOMIC_SEQ_CST);
	}
	deadline = clock_now_ns() + HIT_PATIENCE_NS;
	vec_each(window, &stubs->windows) {
		window_find_slots(stubs, *window);
		if (is_last || stubs->sizing.table_rows)
			wait_for_hits(*window, deadline);
		if (is_last)
			window_fix_totals(stubs, *window);
	}
	if (is_last)
		merge_until(stubs, clock_now_ns(), handler, context);
	else
		drain(backend, handler, context);
}

static int harvest(struct backend *backend, bool is_last, row_handler *handler, void *context)
{
	struct stubs *stubs = stubs_of(backend);
	uint32_t table = backend_ended_table(backend, is_last);

	vec_each(window, &stubs->windows) {
		window_harvest(stubs, *window, table, handler, context);
		// A hit that was stuck may have added to the other one.
		if (is_last)
			window_harvest(stubs, *window, !table, handler, context);
		(*window)->is_emptied = is_last;
	}
	vec_each(left, &stubs->left_rows)
		handler(context, &left->key, &left->row);
	vec_free(&stubs->left_rows);
	return stubs->uprobes->ops->harvest(stubs->uprobes, is_last, handler, context);
}

static struct totals totals_of(const struct backend *backend, size_t question)
{
	struct stubs *stubs = stubs_of(backend);
	struct totals totals = stubs->uprobes->ops->totals(stubs->uprobes, question);
	uint64_t limit = limit_of(stubs, question), come = stubs->toward_limit[question];
	uint64_t past_limit = come - MIN(come, limit);

	take_over_windows(stubs);
	totals_add(&totals, &stubs->left_totals[question]);
	vec_each(window, &stubs->windows) {
		struct totals own = window_totals(stubs, *window, question);

		totals_add(&totals, &own);
	}
	totals.hits -= past_limit;
	totals.outcomes[OUTCOME_DELIVERED] -= past_limit;
	return totals;
}

static bool is_question_at_limit(const struct backend *backend, size_t question)
{
	const struct question_control *in_kernel = &backend->control->questions[question];
	struct totals totals;

	if (!limit_of(stubs_of(backend), question))
		return in_kernel->limit && LOAD(in_kernel->limited_count) >= in_kernel->limit;
	totals = totals_of(backend, question);
	return totals.outcomes[OUTCOME_DELIVERED] + totals.outcomes[OUTCOME_RING_FULL] >=
	       in_kernel->limit;
}

static bool is_at_limit(const struct backend *backend)
{
	for (size_t i = 0; i < backend->sizing->settings.question_count; i++)
		if (!is_question_at_limit(backend, i))
			return false;
	return true;
}

const struct backend_ops stubs_backend_ops = { .drain = drain,
					       .wait = wait_for_records,
					       .end_interval = end_interval,
					       .harvest = harvest,
					       .totals = totals_of,
					       .is_at_limit = is_at_limit };
