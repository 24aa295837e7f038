#include "engine/engine.h"

#include "common/clock.h"
#include "common/embed.h"
#include "common/loader.h"
#include "common/stop.h"
#include "engine/offsets.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/syscall.h>

EMBED_BPF(probe);
EMBED_BPF(tracepoint);

enum { HARVEST_BATCH = 4096, LEAVING_MAX = 256 };
// Only a page that never arrives keeps a handler for this long.
#define QUIESCE_PATIENCE_NS (5 * NS_PER_S)

static struct bpf_map *map_in(const struct bpf_object *object, const char *name)
{
	return bpf_object__find_map_by_name(object, name);
}

static void size_maps(struct bpf_object *object, const struct sizing *sizing, bool swaps_tables)
{
	const struct settings *settings = &sizing->settings;

	bpf_map__set_max_entries(map_in(object, "steps"), STEPS_MAX);
	bpf_map__set_max_entries(map_in(object, "slots"), settings->slot_count);
	bpf_map__set_max_entries(map_in(object, "records"), settings->slot_count);
	bpf_map__set_value_size(map_in(object, "records"), sizing->record_size);
	bpf_map__set_max_entries(map_in(object, "members"),
				 scope_has_members(settings->scope) ? PIDS_MAX / 64 : 1);
	bpf_map__set_max_entries(map_in(object, "leaving"), LEAVING_MAX);
	bpf_map__set_max_entries(map_in(object, "ring"), sizing->ring_size);
	bpf_map__set_max_entries(map_in(object, "table_0"), sizing->table_rows);
	bpf_map__set_max_entries(map_in(object, "table_1"), swaps_tables ? sizing->table_rows : 1);
	bpf_map__set_max_entries(map_in(object, "spans"), sizing->span_pieces);
	bpf_map__set_value_size(map_in(object, "spans"), settings->span_piece_size);
}

static void share_maps(struct bpf_object *object, const struct bpf_object *owner)
{
	struct bpf_map *map, *owned = NULL;

	bpf_object__for_each_map(map, object) {
		owned = bpf_object__next_map(owner, owned);
		if (map != map_in(object, ".rodata.settings"))
			bpf_map__reuse_fd(map, bpf_map__fd(owned));
	}
}

static struct bpf_program *program_in(const struct bpf_object *object, const char *name)
{
	return bpf_object__find_program_by_name(object, name);
}

static int load_handler(struct engine *engine, const struct query *query, bool is_tracepoint)
{
	struct bpf_object *object = engine->objects[is_tracepoint] =
		is_tracepoint ? loader_open(tracepoint_start, tracepoint_end)
			      : loader_open(probe_start, probe_end);
	const struct settings *settings = &engine->sizing.settings;
	struct bpf_program *program, *handler;

	if (!object)
		return -1;

	handler = program_in(object, "on_hit");
	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(program, program == handler);
	if (!is_tracepoint)
		uprobe_prepare(handler);
	if (engine->maps) {
		share_maps(object, engine->maps);
	} else {
		size_maps(engine->maps = object, &engine->sizing, query->interval_ns);
		bpf_program__set_autoload(program_in(object, "follow_fork"),
					  settings->scope == SCOPE_TREE ||
						  settings->scope == SCOPE_MANY_PIDS);
		bpf_program__set_autoload(program_in(object, "notice_leaderless"),
					  settings->scope == SCOPE_PIDS && !is_tracepoint &&
						  !uprobe_has_multi());
		bpf_program__set_autoload(program_in(object, "hold_after_mapping"),
					  query->target.command && !is_tracepoint);
	}
	if (loader_load(object, settings, sizeof *settings, "CAP_BPF and CAP_PERFMON"))
		return -1;
	*(is_tracepoint ? &engine->tracepoint_program : &engine->probe_program) =
		bpf_program__fd(handler);
	return 0;
}

static int attach_hook(struct engine *engine, const char *program_name, const char *tracepoint)
{
	struct bpf_program *program = program_in(engine->maps, program_name);
	int link;

	if (!bpf_program__autoload(program))
		return 0;
	if ((link = bpf_raw_tracepoint_open(tracepoint, bpf_program__fd(program))) < 0)
		return diag_fail(
			"cannot follow processes, as the tracepoint %s is refused: %m; use plain -p",
			tracepoint);
	vec_push(&engine->hooks, link);
	return 0;
}

int engine_open(struct engine *engine, const struct query *query)
{
	const struct settings *settings = &engine->sizing.settings;

	if (sizing_for(&engine->sizing, query) || offsets_read(&engine->sizing.settings.offsets))
		return -1;
	for (int is_tracepoint = 0; is_tracepoint < 2; is_tracepoint++)
		if (query_has_source(query, is_tracepoint) &&
		    load_handler(engine, query, is_tracepoint))
			return -1;
	if (!(engine->control = loader_share(engine->maps, ".bss")) ||
	    !(engine->slots = loader_share(engine->maps, "slots")))
		return -1;
	engine->control->is_stopped = true;
	for (uint32_t i = 0; i < settings->slot_count; i++)
		engine->slots[i].index = i;
	if (scope_has_members(settings->scope) &&
	    !(engine->members = loader_share(engine->maps, "members")))
		return -1;

	engine->ring =
		ring_open(bpf_map__fd(map_in(engine->maps, "ring")), engine->sizing.ring_size,
			  settings->record_room, &engine->control->reader_is_asleep);
	if (!engine->ring)
		return -1;
	return attach_hook(engine, "follow_fork", "sched_process_fork")
		       ?: attach_hook(engine, "notice_leaderless", "sched_process_exit")
		       ?: attach_hook(engine, "hold_after_mapping", "sys_exit");
}

int engine_install(struct engine *engine, const struct plan *plan)
{
	const struct step *steps = plan->steps.items + engine->installed_steps;
	uint32_t count = plan->steps.count - engine->installed_steps, *indexes;
	int status = 0;

	if (!count)
		return 0;

	memcpy(engine->control->constants, plan->constants.bytes, plan->constants.size);
	indexes = xcalloc(count, sizeof *indexes);
	for (uint32_t i = 0; i < count; i++)
		indexes[i] = engine->installed_steps++;
	if (bpf_map_update_batch(bpf_map__fd(map_in(engine->maps, "steps")), indexes, steps, &count,
				 NULL))
		status = diag_fail("cannot hand the plan to the kernel: %m");
	free(indexes);
	return status;
}

int engine_attach_tracepoint(struct engine *engine, int id, int first_step)
{
	struct perf_event_attr attributes = { .size = sizeof attributes,
					      .type = PERF_TYPE_TRACEPOINT,
					      .config = id };
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = COOKIE(first_step, 0));
	AUTO_CLOSE int event =
		(int)syscall(SYS_perf_event_open, &attributes, -1, 0, -1, PERF_FLAG_FD_CLOEXEC);
	int link = event < 0 ? -1
			     : bpf_link_create(engine->tracepoint_program, event, BPF_PERF_EVENT,
					       &options);

	if (link >= 0)
		vec_push(&engine->hooks, link);
	return -(link < 0);
}

pid_t engine_take_leaving(struct engine *engine, pid_t thread)
{
	pid_t pid = 0;

	bpf_map_lookup_and_delete_elem(bpf_map__fd(map_in(engine->maps, "leaving")), &thread, &pid);
	return pid;
}

void engine_start(struct engine *engine)
{
	__atomic_store_n(&engine->control->is_stopped, false, __ATOMIC_SEQ_CST);
	stop_share_flag(&engine->control->is_stopped);
}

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
		for (uint64_t runs = slot->runs;
		     slot->is_busy && slot->runs == runs && clock_now_ns() < deadline;)
			usleep(1);
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
}

void engine_swap_tables(struct engine *engine)
{
	engine->control->table ^= 1;
	engine_quiesce(engine);
}

int engine_harvest(struct engine *engine, int table, bool is_last, row_handler *handler,
		   void *context)
{
	int fd = bpf_map__fd(map_in(engine->maps, table ? "table_1" : "table_0")), error = 0;
	struct row_key *keys = xreallocarray(NULL, HARVEST_BATCH, sizeof *keys);
	struct row *rows = xreallocarray(NULL, HARVEST_BATCH, sizeof *rows);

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
	struct totals totals = { .fates[FATE_NO_SLOT] = engine->control->hits_without_slot };

	for (const struct slot *slot = engine->slots;
	     slot < engine->slots + engine->sizing.settings.slot_count; slot++) {
		for (int fate = 0; fate < FATE_COUNT; fate++)
			totals.fates[fate] += slot->fates[fate];
		totals.unmatched_starts += slot->starts - slot->pairs;
		totals.unmatched_ends += slot->unmatched_ends;
	}
	return totals;
}

void engine_close(struct engine *engine)
{
	stop_share_flag(NULL);
	uprobe_detach(&engine->hooks);
	ring_close(engine->ring);
	bpf_object__close(engine->objects[0]);
	bpf_object__close(engine->objects[1]);
}
