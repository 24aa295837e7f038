#include "engine/results.h"

#include "common/clock.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <string.h>

enum { HARVEST_BATCH = 4096 };
// Only a page that never arrives keeps a handler for this long.
#define QUIESCE_PATIENCE_NS (5 * NS_PER_S)

bool engine_is_at_limit(const struct engine *engine)
{
	uint64_t limit = engine->sizing.settings.limit;

	return limit && __atomic_load_n(&engine->control->tickets, __ATOMIC_SEQ_CST) >= limit;
}

void engine_quiesce(const struct engine *engine)
{
	uint64_t deadline = clock_now_ns() + QUIESCE_PATIENCE_NS;

	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (const volatile struct slot *slot = engine->slots;
	     slot < engine->slots + engine->sizing.settings.slot_count; slot++)
		for (uint64_t hits = slot->hits;
		     slot->is_busy && slot->hits == hits && clock_now_ns() < deadline;)
			usleep(1);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

void engine_swap_tables(struct engine *engine)
{
	engine->control->interval++;
	engine_quiesce(engine);
}

static void harvest_front_rows(struct engine *engine, int table, row_handler *handler,
			       void *context)
{
	struct front_row *rows = engine->front_rows + (size_t)table * FRONT_ROWS;

	for (struct front_row *front = rows; front < rows + FRONT_ROWS; front++) {
		if (front->row.count)
			handler(context, &front->key, &front->row);
		if (front->words[0])
			*front = (struct front_row){ 0 };
	}
}

int engine_harvest(struct engine *engine, int table, bool is_last, row_handler *handler,
		   void *context)
{
	int fd = engine_map_fd(engine, table ? "table_1" : "table_0"), error = 0;
	struct row_key *keys = xreallocarray(NULL, HARVEST_BATCH, sizeof *keys);
	struct row *rows = xreallocarray(NULL, HARVEST_BATCH, sizeof *rows);

	harvest_front_rows(engine, table, handler, context);
	for (uint32_t place = 0, count; !error;) {
		count = HARVEST_BATCH;
		error = -(is_last ? bpf_map_lookup_batch : bpf_map_lookup_and_delete_batch)(
			fd, &place, &place, keys, rows, &count, NULL);
		for (uint32_t i = 0; i < count && (!error || error == ENOENT); i++)
			if (rows[i].count)
				handler(context, &keys[i], &rows[i]);
	}
	free(keys);
	free(rows);
	return error == ENOENT
		       ? 0
		       : diag_fail("cannot read the counts from the kernel: %s", strerror(error));
}

struct totals engine_totals(const struct engine *engine)
{
	uint64_t without_slot = engine->control->hits_without_slot;
	struct totals totals = { .hits = without_slot, .fates[FATE_NO_SLOT] = without_slot };

	for (const struct slot *slot = engine->slots;
	     slot < engine->slots + engine->sizing.settings.slot_count; slot++) {
		for (int fate = 0; fate < FATE_COUNT; fate++)
			totals.fates[fate] += slot->fates[fate];
		totals.hits += slot->hits - slot->fates[FATE_PAST_LIMIT];
		totals.unmatched_starts += slot->starts - slot->pairs;
		totals.unmatched_ends += slot->unmatched_ends;
	}
	return totals;
}
