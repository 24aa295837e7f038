#include "engine/patches.h"

#include "engine/call_filters.h"
#include "engine/checks.h"
#include "engine/evictions.h"
#include "engine/unpatch.h"
#include "engine/ushers.h"
#include "patch/fitness.h"
#include "target/rouser.h"

#include <string.h>

// A target waits for our answer to a restriction, but only briefly.
static int open_restrictions(struct watch *watch, struct patches *patches)
{
	int fd = engine_map_fd(watch->engine, "restrictions");

	if (!(patches->restrictions = ring_buffer__new(fd, unpatch_take_restriction, watch, NULL)))
		return diag_errno("cannot map a ring buffer: %m");
	if (stubs_obstacle(patches->stubs))
		return 0;
	if ((patches->rouser = rouser_start(fd)) < 0)
		return diag_error(-patches->rouser, "cannot start a process: %s",
				  strerror(-patches->rouser));
	patches->ushers = ushers_start(fd, watch->engine->doorbells);
	watch->engine->control->scope.may_patch = true;
	return 0;
}

int patches_open(struct watch *watch)
{
	struct patches *patches;

	if (!watch->target->is_in_process)
		return 0;
	patches = watch->patches = xcalloc(1, sizeof *patches);
	patches->stubs = stubs_new(&watch->engine->backend, watch->catalog->plan,
				   watch_follows_forks(watch));
	return watch->has_files ? open_restrictions(watch, patches) : 0;
}

struct stubs *patches_stubs(const struct watch *watch)
{
	return watch->patches ? watch->patches->stubs : NULL;
}

size_t patches_count(const struct watch *watch)
{
	return watch->patches ? watch->patches->count : 0;
}

uint64_t patches_longest_pause_ns(const struct watch *watch)
{
	return watch->patches ? watch->patches->longest_pause_ns : 0;
}

int patches_fd(const struct watch *watch)
{
	return watch->patches && watch->patches->restrictions
		       ? ring_buffer__epoll_fd(watch->patches->restrictions)
		       : -1;
}

void patches_take_restrictions(struct watch *watch)
{
	if (patches_fd(watch) < 0)
		return;
	ushers_serve_caller(watch->patches->ushers);
	ring_buffer__consume(watch->patches->restrictions);
}

void patches_start_file(struct watch *watch, struct binary *binary)
{
	if (!watch->patches)
		return;
	patches_forget_file(watch, binary);
	binary->markers.jump_tag = stubs_run_tag(watch->patches->stubs);
	for (struct process *process = watch->arming.processes; process; process = process->hh.next)
		if (arming_find_use(process, &binary->armed))
			patches_map(watch, process->pid, binary);
}

void patches_forget_file(struct watch *watch, const struct binary *binary)
{
	for (struct patched_process *process = watch->patches ? watch->patches->processes : NULL;
	     process; process = process->hh.next) {
		for (size_t i = process->files.count; i-- > 0;) {
			if (process->files.items[i].binary != binary)
				continue;
			free(process->files.items[i].load.states);
			process->files.items[i] = process->files.items[--process->files.count];
		}
	}
}

void patches_map(struct watch *watch, pid_t pid, const struct binary *binary)
{
	if (watch->patches)
		patched_file_adopt(patched_process_adopt(watch, pid), binary)->is_due = true;
}

static const char *process_obstacle(const struct watch *watch,
				    const struct patched_process *process, const struct use *use,
				    size_t load_count, unsigned memory_calls)
{
	if (use->state != USE_OWN_LINK || use->file->state != FILE_PER_PROCESS ||
	    use->file->is_overlapping)
		return OBSTACLE_GLOBAL;
	if (load_count > 1)
		return "it has loaded the file twice";
	if (process->is_restricted)
		return OBSTACLE_RESTRICTED;
	if (process->eviction)
		return process->eviction;
	if (memory_calls & CALLS_MLOCKALL)
		return OBSTACLE_LOCKED;
	return stubs_obstacle(watch->patches->stubs) ?: fitness_obstacle(process->tenant.pid);
}

// Returns whether any site is left to patch.
static bool find_obstacles(const struct watch *watch, const struct patched_process *process,
			   const struct patched_file *file, const struct space *space,
			   const char *common)
{
	struct stubs *stubs = watch->patches->stubs;
	pid_t pid = process->tenant.pid;
	bool is_at_home =
		fitness_shares_namespace(pid, "pid") && fitness_shares_namespace(pid, "user");
	bool has_any = false;

	if (!common)
		unpatch_note_global_breakpoints(watch, file);
	each_state(state, file) {
		size_t index = state_index(file, state);

		// It has inherited the jump from a parent that we did not know.
		if (!process->tenant.window &&
		    patcher_finds_jump(space, &file->load, index, stubs_run_tag(stubs)))
			patcher_set_breakpoint(space, &file->load, index);
		state->is_patched =
			patcher_finds_jump(space, &file->load, index, stubs_run_tag(stubs));
		state->obstacle = state->is_patched ? NULL : file->load.points->items[index].obstacle ?: common
			?: stubs_site_obstacle(stubs, state_plan(file, state), is_at_home)
			?: stubs_call_obstacle(stubs, state_plan(file, state), &process->allowed_calls);
		if (!state->obstacle && !state->is_patched &&
		    (state->is_contested ||
		     !patcher_finds_ready(space, &file->load, index, stubs_run_tag(stubs))))
			state->obstacle = OBSTACLE_CONTESTED;
		has_any |= !state->obstacle && !state->is_patched;
	}
	return has_any;
}

// A process that has run with uprobes at such sites may have spans open in the kernel.
static void keep_spans_together(struct watch *watch, struct patched_process *process,
				const struct patched_file *file, const struct space *space,
				bool has_run)
{
	const char *obstacle = process->spans == SPANS_IN_KERNEL ? OBSTACLE_SPANS_APART : NULL;
	bool has_any = false;

	each_state(state, file) {
		if (!state_has_spans(file, state))
			continue;
		has_any = true;
		if (state->obstacle)
			obstacle = OBSTACLE_SPANS_APART;
		else if (has_run && !state->is_patched)
			obstacle =
				obstacle
					?: "it ran the file before that was patched, and may have spans open";
	}
	if (!has_any || !obstacle)
		return;
	each_state(state, file)
		if (state_has_spans(file, state) && !state->is_patched)
			state->obstacle = state->obstacle ?: obstacle;
	unpatch_process(watch, process, space, OBSTACLE_SPANS_APART, false);
}

static void set_jumps(struct watch *watch, struct patched_process *process,
		      const struct patched_file *file, const struct space *space)
{
	struct binary *binary = file->binary;

	stubs_sync(watch->patches->stubs, process->tenant.window, binary->installed.first,
		   binary->installed.count, file->load.bias + binary->points.items->address,
		   &process->allowed_calls);
	each_state(state, file) {
		struct patch_point *point = &binary->points.items[state_index(file, state)];

		if (!state->obstacle)
			patcher_set_jump(space, &file->load, state_index(file, state));
		if (state->is_patched && state_has_spans(file, state))
			process->spans = SPANS_IN_WINDOW;
		watch->patches->count += state->is_patched && !point->was_patched &&
					 !point->is_further_way && !binary->is_only_unwinder;
		point->was_patched |= state->is_patched;
	}
}

static void patch_file(struct watch *watch, struct patched_process *process,
		       struct patched_file *file, struct space *space, const struct hold *hold)
{
	const struct process *member = arming_find(&watch->arming, process->tenant.pid);
	const struct use *use = member ? arming_find_use(member, &file->binary->armed) : NULL;
	bool has_run = !hold && watch->gaps.started_ns;
	struct patches *patches = watch->patches;
	unsigned memory_calls;
	size_t load_count;
	uint64_t pause_ns;

	if (!use || !use_is_armed(use) || use->obstacle || file->binary->needs_start ||
	    !file->load.points->count ||
	    !(load_count = binary_find_load(space, file->binary, &file->load.bias)))
		return;
	file->is_due = false;
	process->allowed_calls = call_filters_allow(watch->engine, process->tenant.pid);
	file->checked_ns = clock_now_ns();
	memory_calls = memory_calls_of_process(&patches->known_callers, space);
	process->tenant.calls_sbrk = memory_calls & CALLS_SBRK;
	if (find_obstacles(watch, process, file, space,
			   process_obstacle(watch, process, use, load_count, memory_calls))) {
		keep_spans_together(watch, process, file, space, has_run);
		pause_ns = patcher_prepare(patches->stubs, &process->tenant, space, hold,
					   &file->load, file->binary->installed.first);
		patches->longest_pause_ns = MAX(patches->longest_pause_ns, pause_ns);
		if (!evictions_watch(watch, process))
			each_state(state, file)
				if (!state->is_patched)
					state->obstacle =
						state->obstacle
							?: "too many pages are mapped for patches already";
	}
	keep_spans_together(watch, process, file, space, has_run);
	if (process->tenant.window)
		set_jumps(watch, process, file, space);
	patched_file_give_notes(process, file);
}

static bool has_due_file(const struct watch *watch, const struct patched_process *process)
{
	const struct process *member = arming_find(&watch->arming, process->tenant.pid);

	vec_each(file, &process->files) {
		const struct use *use =
			member ? arming_find_use(member, &file->binary->armed) : NULL;

		if (file->is_due && use && use->is_mapped && use_is_armed(use))
			return !process->shares_memory;
	}
	return false;
}

// The look raises the semaphores.
static void patch_process(struct watch *watch, struct patched_process *process,
			  const struct hold *hold)
{
	struct space space;

	if (!has_due_file(watch, process))
		return;
	checks_look_into(watch, arming_find(&watch->arming, process->tenant.pid));
	if (!space_open(&space, process->tenant.pid))
		vec_each(file, &process->files)
			if (file->is_due)
				patch_file(watch, process, file, &space, hold);
	space_close(&space);
}

// A child may give up its parent's rights, and must not see its parent's hits from then on.
static void clean_child(const struct watch *watch, const struct hold *hold)
{
	const struct patched_process *parent =
					     patched_process_find(watch, (pid_t)hold->event.other),
				     *child = patched_process_find(watch, (pid_t)hold->event.pid);
	struct space space;

	if (!parent || !parent->tenant.window || parent->is_restricted ||
	    (child && child->tenant.window) ||
	    process_shares_memory((pid_t)hold->event.pid, parent->tenant.pid))
		return;
	if (!space_open(&space, (pid_t)hold->event.pid))
		patcher_take_window_away(&space, hold, &parent->tenant.home);
	space_close(&space);
}

void patches_update(struct watch *watch, bool may_pause)
{
	struct patched_process *process;

	if (!watch->patches || watch->is_finishing || watch->catalog->failure)
		return;
	vec_each(hold, &watch->taken) {
		uint8_t kind = hold->event.kind;

		evictions_take_hold(watch, hold);
		if (hold->is_held &&
		    (kind == TASK_FORKED || kind == TASK_EXECED || hold->is_loaded) &&
		    (process = patched_process_find(watch, (pid_t)hold->event.pid)))
			patch_process(watch, process, hold);
		if (hold->is_held && kind == TASK_FORKED)
			clean_child(watch, hold);
		patches_take_restrictions(watch);
	}
	for (process = watch->patches->processes; process && may_pause;
	     process = process->hh.next) {
		patch_process(watch, process, NULL);
		patches_take_restrictions(watch);
	}
}

static bool is_wholly_patched(const struct patched_process *process)
{
	vec_each(file, &process->files)
		each_state(state, file)
			if (!state->is_patched && !file->is_due)
				return false;
	return process->tenant.window;
}

// On older kernels, the links of a child that shares the memory put breakpoints over the jumps.
static void patch_again(struct watch *watch, struct patched_process *process, uint64_t since_ns)
{
	pid_list threads = { 0 };
	struct space space;

	procfs_threads(process->tenant.pid, &threads);
	space_open(&space, process->tenant.pid);
	vec_each(file, &process->files) {
		bool had_spans = false;

		each_state(state, file) {
			if (state->is_patched && !file->is_due &&
			    file->binary->armed.state == FILE_PER_PROCESS)
				had_spans |= patcher_set_jump(&space, &file->load,
							      state_index(file, state)) &&
					     state_has_spans(file, state);
		}
		if (had_spans && threads.count > 1)
			patched_file_lose_spans(watch, process, file, since_ns);
	}
	space_close(&space);
	vec_free(&threads);
}

// A child's stub does nothing until it has a window of its own.
static void take_back_inherited(const struct patched_process *parent, const struct process *child)
{
	struct space space;

	space_open(&space, child->pid);
	vec_each(file, &parent->files) {
		const struct use *use = arming_find_use(child, &file->binary->armed);

		each_state(state, file)
			if (use && use_is_armed(use))
				patcher_set_breakpoint(&space, &file->load,
						       state_index(file, state));
	}
	space_close(&space);
}

void patches_fork(struct watch *watch, const struct process *parent, struct process *child,
		  uint64_t time_ns)
{
	struct patched_process *elder = patched_process_find(watch, parent->pid), *younger;
	uint64_t began = clock_now_ns();
	struct space space;

	if (!elder) {
		arming_fork(&watch->arming, parent, child, time_ns);
		return;
	}
	if (elder->tenant.window) {
		if (!space_open(&space, parent->pid))
			patches_check(watch, &space, parent->pid);
		space_close(&space);
	}
	younger = patched_process_adopt(watch, child->pid);
	younger->is_forked = true;
	younger->is_restricted = elder->is_restricted;
	younger->shares_memory = process_shares_memory(child->pid, parent->pid);
	vec_each(file, &elder->files) {
		struct patched_file *inherited = patched_file_adopt(younger, file->binary);

		inherited->is_due = true;
		each_state(state, file)
			inherited->load.states[state_index(file, state)].is_contested =
				state->is_contested;
	}
	if (younger->shares_memory && is_wholly_patched(elder))
		return;
	arming_fork(&watch->arming, parent, child, time_ns);
	if (younger->shares_memory && elder->tenant.window)
		patch_again(watch, elder, began);
	else if (elder->tenant.window)
		take_back_inherited(elder, child);
}

static void free_process(struct patches *patches, struct patched_process *process)
{
	HASH_DEL(patches->processes, process); // NOLINT(clang-analyzer-unix.Malloc)
	vec_each(file, &process->files)
		free(file->load.states);
	vec_free(&process->files);
	vec_free(&process->tenant.ranges);
	vec_free(&process->unpatched);
	free(process);
}

// Another tracer's links outlast an exec, as ours do.
void patches_leave(struct watch *watch, pid_t pid, bool has_exited)
{
	struct patched_process *process = patched_process_find(watch, pid);

	if (!process)
		return;
	if (process->tenant.window)
		stubs_remove(watch->patches->stubs, process->tenant.window);
	evictions_forget(watch, process);
	vec_free(&process->unpatched);
	process->tenant = (struct tenant){ .pid = pid };
	process->eviction = NULL;
	process->spans = SPANS_NOWHERE;
	process->shares_memory = false;
	vec_each(file, &process->files) {
		file->is_due = true;
		each_state(state, file)
			*state = (struct patch_state){ .is_contested = state->is_contested };
	}
	if (has_exited)
		free_process(watch->patches, process);
}

void patches_free(struct watch *watch)
{
	struct patches *patches = watch->patches;

	if (!patches)
		return;
	while (patches->processes)
		free_process(patches, patches->processes); // NOLINT(clang-analyzer-unix.Malloc)
	known_callers_free(&patches->known_callers);
	watch->engine->control->scope.may_patch = false;
	ushers_finish(patches->ushers);
	rouser_finish(patches->rouser);
	ring_buffer__free(patches->restrictions);
	stubs_free(patches->stubs);
	free(patches);
	watch->patches = NULL;
}
