#include "engine/results.h"

#include "common/clock.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

enum { HARVEST_BATCH = 4096 };
// Only a page that never arrives keeps a handler for this long.
#define QUIESCE_PATIENCE_NS (5 * NS_PER_S)

static struct engine *engine_of(const struct backend *backend)
{
	return (struct engine *)((char *)backend - offsetof(struct engine, backend));
}

static void drain(struct backend *backend, record_handler *handler, void *context)
{
	ring_drain(engine_of(backend)->ring, handler, context);
}

static void wait_for_records(struct backend *backend, int other_fd, uint64_t deadline)
{
	ring_wait(engine_of(backend)->ring, other_fd, deadline);
}

// Returns once every handler that was running at the call has finished.
static void quiesce(const struct engine *engine)
{
	uint64_t deadline = clock_now_ns() + QUIESCE_PATIENCE_NS;

	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (const volatile struct scratch *scratch = engine->scratches;
	     scratch < engine->scratches + engine->sizing.settings.scratch_count; scratch++)
		for (uint64_t uses = scratch->use_count;
		     scratch->is_busy && scratch->use_count == uses && clock_now_ns() < deadline;)
			usleep(1);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

static bool has_tables(const struct engine *engine)
{
	return engine->sizing.settings.features & FEATURE_KEY;
}

static void end_interval(struct backend *backend, bool is_last, record_handler *handler,
			 void *context)
{
	struct engine *engine = engine_of(backend);

	engine->control->interval += !is_last;
	if (is_last || has_tables(engine))
		quiesce(engine);
	ring_drain_fully(engine->ring, handler, context);
}

// A table is emptied only if it is to be used again.
static int harvest_table(struct engine *engine, uint32_t table, bool is_last, row_handler *handler,
			 void *context)
{
	int fd = engine_map_fd(engine, table ? "table_1" : "table_0"), error = 0;
	struct row_key *keys = xreallocarray(NULL, HARVEST_BATCH, sizeof *keys);
	struct row *rows = xreallocarray(NULL, HARVEST_BATCH, sizeof *rows);

	for (uint32_t place = 0, count; !error;) {
		count = HARVEST_BATCH;
		error = (is_last ? bpf_map_lookup_batch : bpf_map_lookup_and_delete_batch)(
			fd, &place, &place, keys, rows, &count, NULL);
		for (uint32_t i = 0; i < count && (!error || error == -ENOENT); i++)
			if (rows[i].count)
				handler(context, &keys[i], &rows[i]);
	}
	free(keys);
	free(rows);
	return error == -ENOENT ? 0
				: diag_error(-error, "cannot read the counts from the kernel: %s",
					     strerror(-error));
}

static int harvest(struct backend *backend, bool is_last, row_handler *handler, void *context)
{
	struct engine *engine = engine_of(backend);
	uint32_t table = backend_ended_table(backend, is_last);
	bool has_rows = false;

	if (!has_tables(engine))
		return 0;
	// Walking a table takes milliseconds even if it is empty, as it is while keys are few.
	for (size_t i = 0; i < engine->sizing.settings.question_count; i++)
		has_rows |= engine->control->questions[i].row_counts[table];
	backend_harvest_front(backend, table, handler, context);
	return has_rows ? harvest_table(engine, table, is_last, handler, context) : 0;
}

bool engine_has_hits(const struct engine *engine)
{
	for (size_t i = 0; i < engine->sizing.settings.question_count; i++)
		if (backend_totals(&engine->backend, i).hits)
			return true;
	return false;
}

const struct backend_ops engine_backend_ops = { .drain = drain,
						.wait = wait_for_records,
						.end_interval = end_interval,
						.harvest = harvest,
						.totals = backend_totals,
						.is_at_limit = backend_is_at_limit };
