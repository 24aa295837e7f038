#include "backend/native_state.h"
#include "common/clock.h"
#include "common/stop.h"

#include <poll.h>

static struct native *native_of(struct backend *backend)
{
	return (void *)backend - offsetof(struct native, backend);
}

static void drain(struct backend *backend, record_handler *handler, void *context)
{
	struct native *native = native_of(backend);

	for (size_t at = 0; at < native->queue.size;) {
		const struct queued_record *header = (const void *)(native->queue.bytes + at);

		if (!header->is_discarded)
			handler(context, header + 1, header->size);
		at += sizeof *header + RECORD_ALIGN(header->size);
	}
	native->queue.consumed += native->queue.size;
	native->queue.size = 0;
}

static void wait_for_records(struct backend *backend, int other_fd, uint64_t deadline)
{
	struct pollfd fds[] = { { .fd = stop_fd(), .events = POLLIN },
				{ .fd = other_fd, .events = POLLIN } };

	if (!native_of(backend)->queue.size)
		poll(fds, LENGTH(fds), clock_ms_until(deadline));
}

static void end_interval(struct backend *backend, bool is_last, record_handler *handler,
			 void *context)
{
	backend->control->interval += !is_last;
	drain(backend, handler, context);
}

static int harvest(struct backend *backend, bool is_last, row_handler *handler, void *context)
{
	uint32_t table = backend_ended_table(backend, is_last);
	const struct row *row;
	struct row_key key;

	if (!backend->sizing->table_rows)
		return 0;
	backend_harvest_front(backend, table, handler, context);
	while ((row = store_pop(&native_of(backend)->tables[table], &key)))
		if (row->count)
			handler(context, &key, row);
	return 0;
}

static const struct backend_ops native_ops = { .drain = drain,
					       .wait = wait_for_records,
					       .end_interval = end_interval,
					       .harvest = harvest,
					       .totals = backend_totals,
					       .is_at_limit = backend_is_at_limit };

struct native *native_new(const struct plan *plan, const struct sizing *sizing)
{
	const struct settings *settings = &sizing->settings;
	void *allocation = xcalloc(1, sizeof(struct native) + _Alignof(struct native));
	struct native *native = allocation + -(uintptr_t)allocation % _Alignof(struct native);

	native->allocation = allocation;
	native->sizing = *sizing;
	native->plan = plan;
	native->record = xcalloc(1, sizing_records_size(sizing));
	native->queue.bytes = xreallocarray(NULL, 1, settings->ring_size);
	native->backend = (struct backend){
		.ops = &native_ops,
		.control = &native->shared,
		.sizing = &native->sizing,
		.counters = native->counters,
		.front_rows = xcalloc(sizing_front_row_count(sizing), sizeof(struct front_row)),
	};
	backend_set_questions(&native->backend, plan->questions);
	// The machine keeps each question to its share of a table, so no row is ever evicted.
	for (size_t i = 0; i < LENGTH(native->tables); i++)
		native->tables[i] =
			(struct store){ .value_size = sizeof(struct row), .capacity = SIZE_MAX };
	native->inside_threads.value_size = sizeof(struct inside_thread);
	for (size_t i = 0; i < settings->question_count; i++) {
		native->spans[i] = (struct store){ .value_size = settings->span_piece_size,
						   .capacity = sizing->questions[i].span_pieces };
		native->inside_threads.capacity += sizing->questions[i].span_pieces;
	}
	return native;
}

struct backend *native_backend(struct native *native)
{
	return &native->backend;
}

void native_free(struct native *native)
{
	for (size_t i = 0; i < LENGTH(native->tables); i++)
		store_free(&native->tables[i]);
	for (size_t i = 0; i < LENGTH(native->spans); i++)
		store_free(&native->spans[i]);
	store_free(&native->inside_threads);
	free(native->backend.front_rows);
	free(native->queue.bytes);
	free(native->record);
	free(native->allocation);
}
