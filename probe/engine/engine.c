#include "engine/engine.h"

#include "common/clock.h"
#include "common/embed.h"
#include "common/loader.h"
#include "common/stop.h"
#include "engine/offsets.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>

EMBED_BPF(probe);
EMBED_BPF(tracepoint);

enum { LEAVING_MAX = 256 };
// The kernel takes cubic time to remove a link for each of many processes.
enum { OWN_LINKS_MAX = 64 };

#define INITIAL_PID_NAMESPACE 0xeffffffcU

static enum scope scope_of(const struct target *target)
{
	if (target->command || target->follows)
		return SCOPE_TREE;
	if (target->pids.count)
		return target->pids.count > OWN_LINKS_MAX ? SCOPE_MANY_PIDS : SCOPE_PIDS;
	return target->cgroup ? SCOPE_CGROUP : SCOPE_EVERYONE;
}

static int identify(struct settings *settings)
{
	struct stat status;
	char self[16] = "";

	if (readlink("/proc/self", self, sizeof self - 1) < 0 || atoi(self) != getpid() ||
	    stat("/proc/self/ns/pid", &status))
		return diag_fail("/proc is not that of our pid namespace; mount one that is");
	settings->own_pid = getpid();
	settings->pid_namespace = status.st_ino == INITIAL_PID_NAMESPACE ? 0 : status.st_ino;
	return 0;
}

static struct bpf_map *map_in(const struct bpf_object *object, const char *name)
{
	return bpf_object__find_map_by_name(object, name);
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
		sizing_apply(&engine->sizing, engine->maps = object);
		bpf_map__set_max_entries(map_in(object, "members"),
					 scope_has_members(settings->scope) ? PIDS_MAX / 64 : 1);
		bpf_map__set_max_entries(map_in(object, "leaving"), LEAVING_MAX);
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

	if (sizing_for(&engine->sizing, query) || identify(&engine->sizing.settings) ||
	    offsets_read(&engine->sizing.settings.offsets))
		return -1;
	engine->sizing.settings.scope = scope_of(&query->target);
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

void engine_close(struct engine *engine)
{
	stop_share_flag(NULL);
	uprobe_detach(&engine->hooks);
	ring_close(engine->ring);
	bpf_object__close(engine->objects[0]);
	bpf_object__close(engine->objects[1]);
}
