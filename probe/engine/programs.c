// Most of a short run is the kernel making maps and verifying programs, so two threads share that.
#include "engine/programs.h"

#include "common/embed.h"
#include "common/hook.h"
#include "common/loader.h"
#include "engine/maps.h"
#include "engine/offsets.h"
#include "engine/variants.h"

#include <errno.h>
#include <string.h>

EMBED_FILE(hooks, BUILD_DIR "/bpf/hooks/hooks.bpf.o");
EMBED_FILE(scheduler, BUILD_DIR "/bpf/hooks/scheduler.bpf.o");

#define CAPABILITIES "CAP_BPF and CAP_PERFMON"

static struct bpf_map *map_in(const struct bpf_object *object, const char *name)
{
	return object ? bpf_object__find_map_by_name(object, name) : NULL;
}

struct bpf_object *programs_owner(const struct programs *programs, const char *name)
{
	for (int kind = 0; kind < OBJECT_KINDS; kind++)
		if (map_in(programs->objects[kind], name))
			return programs->objects[kind];
	return NULL;
}

int programs_map_fd(const struct programs *programs, const char *name)
{
	return bpf_map__fd(map_in(programs_owner(programs, name), name));
}

// libbpf puts the object's name before that of its variables' map.
static const char *shared_name(const struct bpf_map *map)
{
	return bpf_map__is_internal(map) ? strchr(bpf_map__name(map), '.') : bpf_map__name(map);
}

static struct bpf_object *first_handler(const struct programs *programs)
{
	return programs->objects[OBJECT_PROBE] ?: programs->objects[OBJECT_TRACEPOINT];
}

// The maps are made here, and not at the load, so that the objects can share them and load at once.
static int open_handlers(struct programs *programs)
{
	struct bpf_object **objects = programs->objects, *first;

	if ((questions_use_files(programs->questions) &&
	     !(objects[OBJECT_PROBE] = variants_open_for_probes(&programs->sizing->settings))) ||
	    (questions_use_source(programs->questions, SOURCE_TRACEPOINT) &&
	     !(objects[OBJECT_TRACEPOINT] = variants_open_for_tracepoints())))
		return -ENOEXEC;
	first = first_handler(programs);
	maps_set_sizes(first, programs->sizing);
	return loader_explain(maps_make(first), CAPABILITIES);
}

// A hook's section is "raw_tp/" and its tracepoint. Returns the colon after its group, if it has
// one.
static const char *group_end(const struct bpf_program *program)
{
	return strchr(bpf_program__section_name(program), ':');
}

static void choose_hook_types(struct programs *programs, struct bpf_object *object)
{
	struct settings *settings = &programs->sizing->settings;
	struct bpf_program *program;

	if ((settings->preempts_hooks = hook_can_be_preempted()))
		programs->tracefs = hook_open_tracefs();
	settings->hooks_get_records = programs->tracefs >= 0;
	bpf_object__for_each_program(program, object)
		if (settings->hooks_get_records && group_end(program))
			bpf_program__set_type(program, BPF_PROG_TYPE_TRACEPOINT);
}

static void choose_hooks(const struct programs *programs, struct bpf_object *object)
{
	const struct settings *settings = &programs->sizing->settings;
	enum scope scope = settings->scope;
	bool has_members = scope != SCOPE_EVERYONE,
	     has_files = questions_use_files(programs->questions);
	bool patches = has_files && settings->is_in_process;
	const struct {
		const char *name;
		bool is_needed;
	} hooks[] = {
		{ "on_fork", has_members },
		{ "on_first_wakeup", has_members && settings->preempts_hooks },
		{ "on_thread_exit", has_members || has_files },
		{ "on_exec", has_members || has_files },
		{ "on_switch", has_members || has_files },
		{ "on_cgroup_move", scope == SCOPE_CGROUP },
		{ "on_mapping", has_files },
		{ "on_signal", has_files },
		{ "find_inode", has_files },
		{ "on_system_call", patches },
		{ "on_system_call_again", patches && settings->preempts_hooks },
		{ "on_rename", patches },
		{ "find_call_filter", patches },
	};

	for (size_t i = 0; i < LENGTH(hooks); i++)
		bpf_program__set_autoload(bpf_object__find_program_by_name(object, hooks[i].name),
					  hooks[i].is_needed);
	bpf_map__set_autocreate(map_in(object, "restrictions"), patches);
	bpf_map__set_autocreate(map_in(object, "permit_holders"), patches);
	bpf_map__set_autocreate(map_in(object, "seen_forks"), settings->preempts_hooks);
}

static int open_hooks(struct programs *programs)
{
	struct bpf_object *object = loader_open(hooks_start, hooks_end);

	if (!(programs->objects[OBJECT_HOOKS] = object))
		return -ENOEXEC;
	choose_hook_types(programs, object);
	choose_hooks(programs, object);
	maps_set_sizes(object, programs->sizing);
	return offsets_read(&programs->sizing->settings.offsets);
}

// The ring takes as long to make as all else that the other thread does meanwhile.
static int open_hooks_and_ring(struct programs *programs)
{
	programs->ring_fd = bpf_map_create(BPF_MAP_TYPE_RINGBUF, "ring", 0, 0,
					   programs->sizing->settings.ring_size, NULL);
	return loader_explain(programs->ring_fd, CAPABILITIES) ?: open_hooks(programs);
}

static int adopt_ring(struct programs *programs)
{
	AUTO_CLOSE int fd = programs->ring_fd;

	return loader_explain(bpf_map__reuse_fd(map_in(first_handler(programs), "ring"), fd),
			      CAPABILITIES);
}

static int load_object(struct programs *programs, struct bpf_object *object)
{
	struct bpf_object *first = first_handler(programs);
	const struct settings *settings = &programs->sizing->settings;
	struct bpf_map *map, *shared;

	bpf_object__for_each_map(map, object)
		if (object != first && map != map_in(object, SETTINGS_MAP) &&
		    (shared = map_in(first, shared_name(map))))
			bpf_map__reuse_fd(map, bpf_map__fd(shared));
	return loader_load(object, settings, sizeof *settings, CAPABILITIES);
}

static int program_fd(const struct bpf_object *object, const char *name)
{
	return object ? bpf_program__fd(bpf_object__find_program_by_name(object, name)) : -ENOENT;
}

static int load_handler(struct programs *programs, enum object_kind kind, int *fd)
{
	struct bpf_object *object = programs->objects[kind];
	int error;

	if (object && kind == OBJECT_PROBE)
		uprobe_prepare(bpf_object__find_program_by_name(object, "on_hit"));
	error = object ? load_object(programs, object) : 0;
	*fd = program_fd(object, "on_hit");
	return error;
}

static int load_handlers(struct programs *programs)
{
	return load_handler(programs, OBJECT_PROBE, &programs->on_probe)
		       ?: load_handler(programs, OBJECT_TRACEPOINT, &programs->on_tracepoint);
}

static int attach_hook(const struct programs *programs, const struct bpf_program *program,
		       const char *tracepoint)
{
	const char *colon = group_end(program);
	int fd = bpf_program__fd(program);

	if (bpf_program__type(program) == BPF_PROG_TYPE_TRACEPOINT)
		return hook_attach_by_name(fd, programs->tracefs, tracepoint, 0);
	return bpf_raw_tracepoint_open(colon ? colon + 1 : tracepoint, fd);
}

static int attach_hooks(const struct programs *programs, struct bpf_object *object, fd_list *links)
{
	struct bpf_program *program;

	bpf_object__for_each_program(program, object) {
		const char *slash = strchr(bpf_program__section_name(program), '/');
		int link;

		if (!slash || !bpf_program__autoload(program))
			continue;
		if ((link = attach_hook(programs, program, slash + 1)) < 0)
			return diag_error(
				-link,
				"cannot follow processes, as the tracepoint %s is refused: %s",
				slash + 1, strerror(-link));
		vec_push(links, link);
	}
	return 0;
}

static int load_hooks(struct programs *programs, fd_list *links)
{
	struct bpf_object *object = programs->objects[OBJECT_HOOKS];
	int error = load_object(programs, object);

	programs->find_inode = program_fd(object, "find_inode");
	programs->find_call_filter = program_fd(object, "find_call_filter");
	return error ?: attach_hooks(programs, object, links);
}

static int load_scheduler_hooks(struct programs *programs, fd_list *links)
{
	uint32_t features = programs->sizing->settings.features;
	struct bpf_program *program;
	struct bpf_object *object;

	if (!(features & FEATURE_CPU))
		return 0;
	if (!(object = programs->objects[OBJECT_SCHEDULER] =
		      loader_open(scheduler_start, scheduler_end)))
		return -ENOEXEC;
	maps_set_sizes(object, programs->sizing);
	// The others find out who wakes a thread.
	bpf_object__for_each_program(program, object)
		bpf_program__set_autoload(
			program, (features & FEATURE_SLEEPS) ||
					 !strcmp(bpf_program__name(program), "on_switch") ||
					 !strcmp(bpf_program__name(program), "on_wakeup"));
	return load_object(programs, object) ?: attach_hooks(programs, object, links);
}

static void *take_side_step(void *argument)
{
	struct programs *programs = argument;

	programs->side_result =
		diag_captured(&programs->side_message, programs->side_step(programs));
	return NULL;
}

static int start_side_step(struct programs *programs, int (*step)(struct programs *))
{
	programs->side_step = step;
	if (!(errno = pthread_create(&programs->side_thread, NULL, take_side_step, programs)))
		return 0;
	programs->side_step = NULL;
	return diag_errno("cannot start a thread: %m");
}

// Both threads often fail for one reason, so the side step's message is given only where its result
// counts.
static int join_side_step(struct programs *programs)
{
	if (!programs->side_step)
		return 0;
	pthread_join(programs->side_thread, NULL);
	programs->side_step = NULL;
	if (programs->side_result)
		diag_note("%s", programs->side_message.text);
	return programs->side_result;
}

// A ring that does not fit takes all memory of the cgroup before the kernel refuses it. A page
// fault in another thread would then get us killed, so nothing runs beside the making of a large
// one.
static int open_objects(struct programs *programs)
{
	enum { LARGE_RING_SIZE = 32 << 20 };

	if (programs->sizing->settings.ring_size >= LARGE_RING_SIZE)
		return open_handlers(programs) ?: open_hooks_and_ring(programs);
	return start_side_step(programs, open_hooks_and_ring) ?: open_handlers(programs) ?: join_side_step(programs);
}

int programs_start(struct programs *programs, const question_list *questions, struct sizing *sizing,
		   fd_list *links)
{
	*programs = (struct programs){ .questions = questions, .sizing = sizing, .tracefs = -1 };
	uprobe_has_multi(); // for both threads to find the answer ready
	return open_objects(programs) ?: adopt_ring(programs) ?: start_side_step(programs, load_handlers)
		       ?: load_hooks(programs, links) ?: load_scheduler_hooks(programs, links)
		       ?: loader_explain(maps_make_span_maps(first_handler(programs), sizing), CAPABILITIES);
}

int programs_finish(struct programs *programs)
{
	return join_side_step(programs);
}

uint64_t programs_hook_skips(const struct programs *programs)
{
	struct bpf_program *program;
	uint64_t skips = 0;

	bpf_object__for_each_program(program, programs->objects[OBJECT_HOOKS])
		if (bpf_program__autoload(program) && group_end(program))
			skips += hook_skips(bpf_program__fd(program));
	return skips;
}

void programs_close(struct programs *programs)
{
	if (programs->side_step)
		pthread_join(programs->side_thread, NULL);
	for (int kind = 0; kind < OBJECT_KINDS; kind++)
		bpf_object__close(programs->objects[kind]);
	if (programs->sizing)
		close_pointee(&programs->tracefs);
}
