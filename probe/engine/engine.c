#include "engine/engine.h"

#include "bpf/breakpoint.h"
#include "bpf/sleep_record.h"
#include "common/clock.h"
#include "common/loader.h"
#include "common/stop.h"
#include "engine/maps.h"
#include "engine/results.h"

#include <errno.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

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
		return diag_error(ENOENT,
				  "/proc is not that of our pid namespace; mount one that is");
	settings->own_pid = getpid();
	settings->pid_namespace = status.st_ino == INITIAL_PID_NAMESPACE ? 0 : status.st_ino;
	return 0;
}

int engine_map_fd(const struct engine *engine, const char *name)
{
	return programs_map_fd(&engine->programs, name);
}

static void *share(const struct engine *engine, const char *name)
{
	return loader_share(programs_owner(&engine->programs, name), name);
}

static int share_maps(struct engine *engine)
{
	const struct settings *settings = &engine->sizing.settings;

	if (!(engine->control = share(engine, ".bss")) ||
	    !(engine->scratches = share(engine, "scratches")) ||
	    !(engine->backend.counters = share(engine, "counters")) ||
	    !(engine->backend.front_rows = share(engine, "front_rows")) ||
	    !(engine->pid_sets = share(engine, "pid_sets")) ||
	    !(engine->fingerprints = share(engine, "fingerprints")) ||
	    !(engine->doorbells = share(engine, "doorbells")))
		return -ENOMEM;
	engine->ring = ring_open(engine_map_fd(engine, "ring"), settings->ring_size,
				 MAX(settings->record_room, sizeof(struct sleep_record)),
				 &engine->control->reader_is_asleep);
	return engine->ring ? 0 : -ENOMEM;
}

int engine_open(struct engine *engine, const struct target *target, const question_list *questions,
		bool has_intervals)
{
	struct settings *settings = &engine->sizing.settings;
	int error = sizing_for(&engine->sizing, questions, has_intervals) ?: identify(settings);
	struct diag_message why;

	settings->scope = scope_of(target);
	settings->is_in_process = target->is_in_process;
	// While any tracer removes a perf uprobe, a waiting thread blocks the arming that it waits
	// for.
	if (settings->features & FEATURE_CALLS)
		settings->return_site_patience_ns = uprobe_has_multi() ? NS_PER_S : NS_PER_S / 10;
	maps_complete_sizing(&engine->sizing);
	if (error ||
	    (error = programs_start(&engine->programs, questions, &engine->sizing, &engine->hooks)))
		return error;
	// If the kernel refuses the handler meanwhile, libbpf closes its maps.
	if ((error = diag_captured(&why, share_maps(engine))))
		return programs_finish(&engine->programs) ?: diag_error(-error, "%s", why.text);
	engine->backend.ops = &engine_backend_ops;
	engine->backend.sizing = &engine->sizing;
	engine->backend.control = engine->control;
	backend_set_questions(&engine->backend, questions);
	engine->control->is_stopped = true;
	return 0;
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
	size_t index;

	if (!find_room(engine, &room, &index))
		return -ENOSPC;
	memcpy(engine->control->constants, plan->constants.bytes, plan->constants.size);
	if (room.count)
		memcpy(engine->control->steps + room.first, steps->items,
		       room.count * sizeof *steps->items);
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
	int program = engine->programs.find_inode, error;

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
	programs_close(&engine->programs);
}
