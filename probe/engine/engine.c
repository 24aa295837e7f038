#include "engine/engine.h"

#include "bpf/breakpoint.h"
#include "common/embed.h"
#include "common/loader.h"
#include "common/stop.h"
#include "engine/offsets.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

EMBED_BPF(probe);
EMBED_BPF(tracepoint);

enum {
	ARMED_FILES_MAX = 8192,
	SAMPLED_PROCESSES_MAX = 4096,
	PENDING_HOLDS_MAX = 512,
	REPORTS_AT_ONCE_MAX = 1024
};

#define INITIAL_PID_NAMESPACE 0xeffffffcU

static enum scope scope_of(const struct target *target)
{
	if (target->command || target->follows)
		return SCOPE_TREE;
	if (target->pids.count)
		return SCOPE_PIDS;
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

int engine_map_fd(const struct engine *engine, const char *name)
{
	return bpf_map__fd(map_in(engine->maps, name));
}

static void size_hook_maps(struct bpf_object *object, enum scope scope)
{
	bool has_members = scope != SCOPE_EVERYONE;

	bpf_map__set_max_entries(map_in(object, "pid_sets"),
				 has_members ? PID_SET_COUNT * PIDS_MAX / 64 : 1);
	bpf_map__set_max_entries(map_in(object, "last_reports"), REPORTS_AT_ONCE_MAX);
	bpf_map__set_max_entries(map_in(object, "task_events"), libbpf_num_possible_cpus());
	bpf_map__set_max_entries(map_in(object, "doorbells"), libbpf_num_possible_cpus());
	bpf_map__set_max_entries(map_in(object, "armed_files"), ARMED_FILES_MAX);
	bpf_map__set_max_entries(map_in(object, "code_samples"), SAMPLED_PROCESSES_MAX);
	bpf_map__set_max_entries(map_in(object, "pending_holds"), PENDING_HOLDS_MAX);
	bpf_map__set_max_entries(map_in(object, "fingerprints"), FINGERPRINT_FILTER_BITS / 64);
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

static void choose_hooks(struct bpf_object *object, const struct query *query, enum scope scope)
{
	bool has_members = scope != SCOPE_EVERYONE, has_files = query_has_source(query, false);
	const struct {
		const char *name;
		bool is_needed;
	} hooks[] = {
		{ "on_fork", has_members },
		{ "on_thread_exit", has_members || has_files },
		{ "on_exec", has_members || has_files },
		{ "on_switch", has_members || has_files },
		{ "on_cgroup_move", scope == SCOPE_CGROUP },
		{ "on_mapping", has_files },
		{ "on_signal", has_files },
		{ "find_inode", has_files },
	};

	for (size_t i = 0; i < LENGTH(hooks); i++)
		bpf_program__set_autoload(program_in(object, hooks[i].name), hooks[i].is_needed);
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
		size_hook_maps(object, settings->scope);
		choose_hooks(object, query, settings->scope);
	}
	if (loader_load(object, settings, sizeof *settings, "CAP_BPF and CAP_PERFMON"))
		return -1;
	*(is_tracepoint ? &engine->tracepoint_program : &engine->probe_program) =
		bpf_program__fd(handler);
	return 0;
}

// A hook's section is "raw_tp/" and its tracepoint.
static int attach_hooks(struct engine *engine)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, engine->maps) {
		const char *slash = strchr(bpf_program__section_name(program), '/');
		int link;

		if (!slash || !bpf_program__autoload(program))
			continue;
		if ((link = bpf_raw_tracepoint_open(slash + 1, bpf_program__fd(program))) < 0)
			return diag_fail(
				"cannot follow processes, as the tracepoint %s is refused: %m",
				slash + 1);
		vec_push(&engine->hooks, link);
	}
	return 0;
}

int engine_open(struct engine *engine, const struct query *query)
{
	struct settings *settings = &engine->sizing.settings;

	if (sizing_for(&engine->sizing, query) || identify(settings) ||
	    offsets_read(&settings->offsets))
		return -1;
	settings->scope = scope_of(&query->target);
	for (int is_tracepoint = 0; is_tracepoint < 2; is_tracepoint++)
		if (query_has_source(query, is_tracepoint) &&
		    load_handler(engine, query, is_tracepoint))
			return -1;
	if (!(engine->control = loader_share(engine->maps, ".bss")) ||
	    !(engine->slots = loader_share(engine->maps, "slots")) ||
	    !(engine->pid_sets = loader_share(engine->maps, "pid_sets")) ||
	    !(engine->fingerprints = loader_share(engine->maps, "fingerprints")) ||
	    !(engine->doorbells = loader_share(engine->maps, "doorbells")))
		return -1;
	engine->control->is_stopped = true;
	for (uint32_t i = 0; i < settings->slot_count; i++)
		engine->slots[i].index = i;
	engine->ring = ring_open(engine_map_fd(engine, "ring"), engine->sizing.ring_size,
				 settings->record_room, &engine->control->reader_is_asleep);
	return engine->ring ? attach_hooks(engine) : -1;
}

// The first free stretch that is long enough. `index` is its place among the used ones.
static bool find_room(const struct engine *engine, struct step_range *range, size_t *index)
{
	range->first = 0;
	for (*index = 0; *index < engine->used_steps.count; ++*index) {
		const struct step_range *used = &engine->used_steps.items[*index];

		if (used->first - range->first >= range->count)
			break;
		range->first = used->first + used->count;
	}
	return range->count <= STEPS_MAX - range->first;
}

bool engine_has_room(const struct engine *engine, size_t step_count)
{
	size_t index;

	return find_room(engine, &(struct step_range){ .count = step_count }, &index);
}

int engine_install(struct engine *engine, const struct plan *plan, const step_list *steps,
		   struct step_range *range)
{
	struct step_range room = { .count = steps->count }, *used;
	uint32_t count = room.count, *indexes;
	size_t index;
	int error;

	if (!find_room(engine, &room, &index))
		return -ENOSPC;
	memcpy(engine->control->constants, plan->constants.bytes, plan->constants.size);
	indexes = xcalloc(count, sizeof *indexes);
	for (uint32_t i = 0; i < count; i++)
		indexes[i] = room.first + i;
	error = bpf_map_update_batch(engine_map_fd(engine, "steps"), indexes, steps->items, &count,
				     NULL);
	free(indexes);
	if (error)
		return error;
	vec_push(&engine->used_steps, room);
	used = engine->used_steps.items + index;
	memmove(used + 1, used, (engine->used_steps.count - 1 - index) * sizeof *used);
	*range = *used = room;
	return 0;
}

void engine_uninstall(struct engine *engine, struct step_range *range)
{
	size_t kept = 0;

	if (!range->count)
		return;
	vec_each(used, &engine->used_steps)
		if (used->first != range->first)
			engine->used_steps.items[kept++] = *used;
	engine->used_steps.count = kept;
	range->count = 0;
}

int engine_attach_tracepoint(struct engine *engine, int id, uint32_t first_step)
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

static uint64_t *pid_word(const struct engine *engine, enum pid_set set, pid_t pid)
{
	if (engine->sizing.settings.scope == SCOPE_EVERYONE || pid <= 0 || pid >= PIDS_MAX)
		return NULL;
	return &engine->pid_sets[(set * PIDS_MAX + pid) / 64];
}

bool engine_has_pid(const struct engine *engine, enum pid_set set, pid_t pid)
{
	const uint64_t *word = pid_word(engine, set, pid);

	return word && __atomic_load_n(word, __ATOMIC_RELAXED) >> pid % 64 & 1;
}

void engine_set_pid(struct engine *engine, enum pid_set set, pid_t pid, bool is_in)
{
	uint64_t *word = pid_word(engine, set, pid);

	if (word && is_in)
		__atomic_fetch_or(word, 1ULL << pid % 64, __ATOMIC_SEQ_CST);
	else if (word)
		__atomic_fetch_and(word, ~(1ULL << pid % 64), __ATOMIC_SEQ_CST);
}

void engine_add_fingerprint(struct engine *engine, uint32_t fingerprint)
{
	engine->fingerprints[fingerprint % FINGERPRINT_FILTER_BITS / 64] |= 1ULL
									    << fingerprint % 64;
}

uint64_t engine_inode_of(const struct engine *engine, int fd)
{
	void *page = mmap(NULL, 1, PROT_NONE, MAP_SHARED, fd, 0);
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &page, .ctx_size_in = sizeof page);
	int program = bpf_program__fd(program_in(engine->maps, "find_inode")), error;

	if (page == MAP_FAILED)
		return 0;
	// The kernel does not wait while another of our threads changes the address space.
	while (!(error = bpf_prog_test_run_opts(program, &run)) && (int)run.retval == -EBUSY)
		sched_yield();
	munmap(page, 1);
	errno = -(error ?: (int)run.retval);
	return errno ? 0 : engine->control->scope.found_inode;
}

void engine_start(struct engine *engine)
{
	__atomic_store_n(&engine->control->is_stopped, false, __ATOMIC_SEQ_CST);
	stop_share_flag(&engine->control->is_stopped);
}

void engine_start_at_exec(struct engine *engine, pid_t pid)
{
	engine->control->scope.starting_pid = pid;
	stop_share_flag(&engine->control->is_stopped);
}

void engine_close(struct engine *engine)
{
	stop_share_flag(NULL);
	uprobe_detach(&engine->hooks);
	ring_close(engine->ring);
	vec_free(&engine->used_steps);
	bpf_object__close(engine->objects[0]);
	bpf_object__close(engine->objects[1]);
}
