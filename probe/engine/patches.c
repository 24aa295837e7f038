#include "engine/patches.h"

#include "common/hash.h"
#include "engine/checks.h"
#include "engine/patch_notes.h"
#include "engine/watch.h"
#include "patch/fitness.h"

#include <fcntl.h>
#include <sys/mman.h>

// For hits that are under way as a process restricts its system calls.
#define LAST_HITS_US 200

static const char *const CONTESTED = "another tracer or a debugger has a breakpoint there";
static const char *const GLOBAL = "the file's uprobes are shared by too many processes";
static const char *const SPANS_APART = "its spans have other sites that use uprobes";
static const char *const RESTRICTED = "it has turned on seccomp, userfaultfd or the like";

struct patched_file {
	struct binary *binary;
	struct patch_load load;
	bool is_due;
	uint64_t checked_ns;
};

struct patched_process {
	struct tenant tenant;
	VEC(struct patched_file) files;
	// A span's START and END must be kept in one place.
	enum { SPANS_NOWHERE, SPANS_IN_WINDOW, SPANS_IN_KERNEL } spans;
	bool is_forked;	    // so any breakpoint that it starts with is its parent's
	bool shares_memory; // with its parent, whose patches serve it
	bool is_restricted;
	UT_hash_handle hh;
};

struct patches {
	struct stubs *stubs;
	struct patched_process *processes;
	struct ring_buffer *restrictions;
	_Atomic size_t count;
	uint64_t longest_pause_ns;
};

// A file that was planned anew has other points, and gets their states when it is started.
#define each_state(state, file)                                        \
	for (struct patch_state *state = (file)->load.states;          \
	     !(file)->binary->needs_start &&                           \
	     state < (file)->load.states + (file)->load.points->count; \
	     state++)

static size_t index_of(const struct patched_file *file, const struct patch_state *state)
{
	return state - file->load.states;
}

static const struct step *plan_of(const struct patched_file *file, const struct patch_state *state)
{
	return &file->binary->steps
			.items[file->load.points->items[index_of(file, state)].first_step];
}

static struct patched_process *find_process(const struct watch *watch, pid_t pid)
{
	struct patched_process *process = NULL;

	if (watch->patches)
		HASH_FIND(hh, watch->patches->processes, &pid, sizeof pid, process);
	return process;
}

static struct patched_process *adopt_process(struct watch *watch, pid_t pid)
{
	struct patched_process *process = find_process(watch, pid);

	if (!process) {
		process = xcalloc(1, sizeof *process);
		process->tenant.pid = pid;
		HASH_ADD(hh, watch->patches->processes, tenant.pid, sizeof pid, process);
	}
	return process;
}

static struct patched_file *adopt_file(struct patched_process *process, const struct binary *binary)
{
	vec_each(file, &process->files)
		if (file->binary == binary)
			return file;
	return vec_push(&process->files,
			(struct patched_file){ .binary = (struct binary *)binary,
					       .load = { &binary->points,
							 xcalloc(binary->points.count + 1,
								 sizeof(struct patch_state)),
							 0 } });
}

static void make_way(struct watch *watch, struct patched_process *process, uint64_t offset)
{
	bool is_in_the_way = false;
	struct space space;

	vec_each(file, &process->files) {
		each_state(state, file)
		{
			if (file->load.points->items[index_of(file, state)].offset != offset)
				continue;
			state->is_contested = true;
			is_in_the_way |= state->is_patched;
		}
	}
	if (!is_in_the_way)
		return;
	if (!space_open(&space, process->tenant.pid))
		patches_check(watch, &space, process->tenant.pid);
	space_close(&space);
}

static int take_restriction(void *context, void *data, size_t size)
{
	const struct restriction *restriction = data;
	struct watch *watch = context;

	(void)size;
	if (restriction->offset) {
		for (struct patched_process *process = watch->patches->processes; process;
		     process = process->hh.next)
			if (!restriction->pid || (pid_t)restriction->pid == process->tenant.pid)
				make_way(watch, process, restriction->offset);
		return 0;
	}
	patches_restrict(watch, (pid_t)restriction->pid);
	watch->engine->doorbells[restriction->cpu].unpatched_pid = restriction->pid;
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
	if (watch->has_files &&
	    !(patches->restrictions = ring_buffer__new(engine_map_fd(watch->engine, "restrictions"),
						       take_restriction, watch, NULL)))
		return diag_errno("cannot map a ring buffer: %m");
	return 0;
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
	if (patches_fd(watch) >= 0)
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

// Returns how often the process has loaded the file.
static size_t find_load(const struct space *space, const struct binary *binary, uint64_t *bias)
{
	bias_list biases = { 0 };
	size_t count;

	space_find_loads(space, &binary->numbers, &binary->markers, &biases);
	if ((count = biases.count))
		*bias = *biases.items;
	vec_free(&biases);
	return count;
}

// A jump that a killed run has left is nobody's.
static bool is_used_by_another(const struct space *space, uint64_t site)
{
	uint8_t first = 0;

	space_read(space, site, &first, 1);
	return first == INT3 ||
	       (first == JUMP_OPCODE && home_is_live(space, jump_thunk_at(space, site).entry));
}

// Any breakpoint that is there before our link is another's.
static void note_breakpoints(struct watch *watch, struct binary *binary, pid_t pid)
{
	struct patched_process *process;
	struct patched_file *file;
	struct space space;
	uint64_t bias;

	if ((process = adopt_process(watch, pid))->is_forked)
		return;
	file = adopt_file(process, binary);
	if (!space_open(&space, pid) && find_load(&space, binary, &bias))
		each_state(state, file) state->is_contested |= is_used_by_another(
			&space, bias + binary->points.items[index_of(file, state)].address);
	space_close(&space);
}

// A tracer of the whole file has its breakpoints in any mapping of that, ours too.
static void note_global_breakpoints(const struct patched_file *file)
{
	const struct binary *binary = file->binary;
	AUTO_CLOSE int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	char *start = mmap(NULL, binary->status.st_size, PROT_READ, MAP_PRIVATE, binary->fd, 0);

	if (start == MAP_FAILED)
		return;
	each_state(state, file)
	{
		uint8_t first = 0;

		// The file may have been cut short, so it is not read directly.
		if (pread(memory, &first, 1,
			  (off_t)(start + binary->points.items[index_of(file, state)].offset)) > 0)
			state->is_contested |= first == INT3;
	}
	munmap(start, binary->status.st_size);
}

void patches_map(struct watch *watch, pid_t pid, const struct binary *binary)
{
	if (watch->patches)
		adopt_file(adopt_process(watch, pid), binary)->is_due = true;
}

static bool has_spans(const struct patched_file *file, const struct patch_state *state)
{
	return stub_site_has_spans(plan_of(file, state));
}

// A process that has just ended needs no explanation.
static void give_notes(const struct patched_process *process, const struct patched_file *file)
{
	if (!file->binary->needs_start && process_live_thread(process->tenant.pid))
		patch_notes_give(file->binary, process->tenant.pid, file->load.states);
}

static void report_lost_spans(struct watch *watch, const struct patched_process *process,
			      const struct patched_file *file, uint64_t since_ns)
{
	if (watch->gaps.started_ns)
		gaps_add(&watch->gaps, file->binary->path, process->tenant.pid, GAP_UNPATCHED,
			 MAX(since_ns, watch->gaps.started_ns), clock_now_ns());
}

// Gives the sites with spans back to the uprobes, or all sites. The spans that are open are lost.
static void unpatch(struct watch *watch, struct patched_process *process, const struct space *space,
		    const char *obstacle, bool takes_all)
{
	vec_each(file, &process->files) {
		bool had_spans = false;

		each_state(state, file)
		{
			if (!state->is_patched || !(takes_all || has_spans(file, state)))
				continue;
			had_spans |= has_spans(file, state);
			patcher_set_breakpoint(space, &file->load, index_of(file, state));
			state->is_patched = false;
			state->obstacle = obstacle;
		}
		give_notes(process, file);
		if (had_spans)
			report_lost_spans(watch, process, file, clock_now_ns());
	}
	process->spans = SPANS_IN_KERNEL;
}

static void unpatch_all(struct watch *watch, struct patched_process *process, const char *obstacle)
{
	struct space space;

	if (!process->tenant.window)
		return;
	if (!space_open(&space, process->tenant.pid))
		unpatch(watch, process, &space, obstacle, true);
	space_close(&space);
}

// Under a global link no child is held, and the jumps that it inherits would report nothing.
void patches_before_link(void *context, struct binary *binary, pid_t pid)
{
	struct watch *watch = context;

	if (!watch->patches)
		return;
	if (pid)
		note_breakpoints(watch, binary, pid);
	for (struct patched_process *process = watch->patches->processes; process && !pid;
	     process = process->hh.next)
		unpatch_all(watch, process, GLOBAL);
}

static void check_file(struct watch *watch, struct patched_process *process,
		       struct patched_file *file, const struct space *space)
{
	bool has_lost_spans = false;
	uint64_t since_ns = file->checked_ns, bias = 0;

	file->checked_ns = clock_now_ns();
	if (file->is_due || !find_load(space, file->binary, &bias) || bias != file->load.bias)
		return;
	// Newer kernels put no breakpoint over a jump, so we make way ourselves.
	note_global_breakpoints(file);
	each_state(state, file)
	{
		uint8_t first;

		if (state->is_patched && state->is_contested)
			patcher_set_breakpoint(space, &file->load, index_of(file, state));
		if (!state->is_patched ||
		    !space_read(space,
				bias + file->load.points->items[index_of(file, state)].address,
				&first, 1) ||
		    first == JUMP_OPCODE)
			continue;
		*state = (struct patch_state){ CONTESTED, .is_contested = true };
		has_lost_spans |= has_spans(file, state);
	}
	give_notes(process, file);
	if (!has_lost_spans)
		return;
	unpatch(watch, process, space, SPANS_APART, false);
	report_lost_spans(watch, process, file, since_ns);
}

void patches_check(struct watch *watch, const struct space *space, pid_t pid)
{
	struct patched_process *process = find_process(watch, pid);

	if (process && process->tenant.window)
		vec_each(file, &process->files)
			check_file(watch, process, file, space);
}

void patches_restrict(struct watch *watch, pid_t pid)
{
	struct patched_process *process = find_process(watch, pid);

	if (!watch->patches || !arming_find(&watch->arming, pid) ||
	    (process && process->is_restricted))
		return;
	process = adopt_process(watch, pid);
	process->is_restricted = true;
	if (!process->tenant.window)
		return;
	unpatch_all(watch, process, RESTRICTED);
	usleep(LAST_HITS_US);
	stubs_withdraw(process->tenant.window);
}

static const char *process_obstacle(const struct watch *watch,
				    const struct patched_process *process, const struct use *use,
				    size_t load_count)
{
	if (use->state != USE_OWN_LINK || use->file->state != FILE_PER_PROCESS ||
	    use->file->is_overlapping)
		return GLOBAL;
	if (load_count > 1)
		return "it has loaded the file twice";
	if (process->is_restricted)
		return RESTRICTED;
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
		note_global_breakpoints(file);
	each_state(state, file)
	{
		size_t index = index_of(file, state);

		state->is_patched =
			patcher_finds_jump(space, &file->load, index, stubs_run_tag(stubs));
		state->obstacle = state->is_patched ? NULL : file->load.points->items[index].obstacle ?: common
			?: stubs_site_obstacle(stubs, plan_of(file, state), is_at_home);
		if (!state->obstacle && !state->is_patched &&
		    (state->is_contested ||
		     !patcher_finds_ready(space, &file->load, index, stubs_run_tag(stubs))))
			state->obstacle = CONTESTED;
		has_any |= !state->obstacle && !state->is_patched;
	}
	return has_any;
}

// A process that has run with uprobes at such sites may have spans open in the kernel.
static void keep_spans_together(struct watch *watch, struct patched_process *process,
				const struct patched_file *file, const struct space *space,
				bool has_run)
{
	const char *obstacle = process->spans == SPANS_IN_KERNEL ? SPANS_APART : NULL;
	bool has_any = false;

	each_state(state, file)
	{
		if (!has_spans(file, state))
			continue;
		has_any = true;
		if (state->obstacle)
			obstacle = SPANS_APART;
		else if (has_run && !state->is_patched)
			obstacle =
				obstacle
					?: "it ran the file before that was patched, and may have spans open";
	}
	if (!has_any || !obstacle)
		return;
	each_state(state, file) if (has_spans(file, state) && !state->is_patched) state->obstacle =
		state->obstacle ?: obstacle;
	unpatch(watch, process, space, SPANS_APART, false);
}

static void set_jumps(struct watch *watch, struct patched_process *process,
		      const struct patched_file *file, const struct space *space)
{
	struct binary *binary = file->binary;

	stubs_sync(watch->patches->stubs, process->tenant.window, binary->installed.first,
		   binary->installed.count, file->load.bias + binary->points.items->address);
	each_state(state, file)
	{
		struct patch_point *point = &binary->points.items[index_of(file, state)];

		if (!state->obstacle)
			patcher_set_jump(space, &file->load, index_of(file, state));
		if (state->is_patched && has_spans(file, state))
			process->spans = SPANS_IN_WINDOW;
		watch->patches->count += state->is_patched && !point->was_patched;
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
	size_t load_count;
	uint64_t pause_ns;

	if (!use || !use_is_armed(use) || use->obstacle || file->binary->needs_start ||
	    !file->load.points->count ||
	    !(load_count = find_load(space, file->binary, &file->load.bias)))
		return;
	file->is_due = false;
	file->checked_ns = clock_now_ns();
	if (find_obstacles(watch, process, file, space,
			   process_obstacle(watch, process, use, load_count))) {
		keep_spans_together(watch, process, file, space, has_run);
		pause_ns = patcher_prepare(patches->stubs, &process->tenant, space, hold,
					   &file->load, file->binary->installed.first);
		patches->longest_pause_ns = MAX(patches->longest_pause_ns, pause_ns);
	}
	keep_spans_together(watch, process, file, space, has_run);
	if (process->tenant.window)
		set_jumps(watch, process, file, space);
	give_notes(process, file);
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
	const struct patched_process *parent = find_process(watch, (pid_t)hold->event.other),
				     *child = find_process(watch, (pid_t)hold->event.pid);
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

		if (hold->is_held &&
		    (kind == TASK_FORKED || kind == TASK_EXECED || hold->is_loaded) &&
		    (process = find_process(watch, (pid_t)hold->event.pid)))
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
		each_state(state, file) if (!state->is_patched && !file->is_due) return false;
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

		each_state(state, file)
		{
			if (state->is_patched && !file->is_due &&
			    file->binary->armed.state == FILE_PER_PROCESS)
				had_spans |= patcher_set_jump(&space, &file->load,
							      index_of(file, state)) &&
					     has_spans(file, state);
		}
		if (had_spans && threads.count > 1)
			report_lost_spans(watch, process, file, since_ns);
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

		each_state(state, file) if (use && use_is_armed(use))
			patcher_set_breakpoint(&space, &file->load, index_of(file, state));
	}
	space_close(&space);
}

void patches_fork(struct watch *watch, const struct process *parent, struct process *child,
		  uint64_t time_ns)
{
	struct patched_process *elder = find_process(watch, parent->pid), *younger;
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
	younger = adopt_process(watch, child->pid);
	younger->is_forked = true;
	younger->is_restricted = elder->is_restricted;
	younger->shares_memory = process_shares_memory(child->pid, parent->pid);
	vec_each(file, &elder->files) {
		struct patched_file *inherited = adopt_file(younger, file->binary);

		inherited->is_due = true;
		each_state(state, file) inherited->load.states[index_of(file, state)].is_contested =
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
	free(process);
}

// Another tracer's links outlast an exec, as ours do.
void patches_leave(struct watch *watch, pid_t pid, bool has_exited)
{
	struct patched_process *process = find_process(watch, pid);

	if (!process)
		return;
	if (process->tenant.window)
		stubs_remove(watch->patches->stubs, process->tenant.window);
	process->tenant = (struct tenant){ .pid = pid };
	process->spans = SPANS_NOWHERE;
	process->shares_memory = false;
	vec_each(file, &process->files) {
		file->is_due = true;
		each_state(state, file) *state =
			(struct patch_state){ .is_contested = state->is_contested };
	}
	if (has_exited)
		free_process(watch->patches, process);
}

// A debugger's breakpoint over a jump has not raised the semaphore, yet the kernel will lower that
// when it takes the breakpoint out.
static void count_breakpoints(const struct space *space, const struct patched_file *file,
			      uint64_t semaphore)
{
	uint8_t needed = 0, count, first;

	vec_each(point, file->load.points)
		needed += point->semaphore == semaphore &&
			  space_read(space, file->load.bias + point->address, &first, 1) &&
			  first == INT3;
	if (space_read(space, file->load.bias + semaphore, &count, 1) && count < needed)
		jumps_count_breakpoint(space, file->load.bias + semaphore, needed - count);
}

void patches_remove(struct watch *watch)
{
	for (struct patched_process *process = watch->patches ? watch->patches->processes : NULL;
	     process; process = process->hh.next) {
		struct space space = { .memory = -1 };

		if (process->tenant.window)
			space_open(&space, process->tenant.pid);
		vec_each(file, &process->files) {
			if (!find_load(&space, file->binary, &file->load.bias))
				continue;
			jumps_remove(&space, &file->binary->markers, file->load.bias);
			each_state(state, file)
			{
				uint64_t semaphore =
					file->load.points->items[index_of(file, state)].semaphore;

				if (semaphore && state->is_contested)
					count_breakpoints(&space, file, semaphore);
				state->is_patched = false;
			}
		}
		space_close(&space);
	}
}

void patches_free(struct watch *watch)
{
	struct patches *patches = watch->patches;

	if (!patches)
		return;
	while (patches->processes)
		free_process(patches, patches->processes);
	ring_buffer__free(patches->restrictions);
	stubs_free(patches->stubs);
	free(patches);
	watch->patches = NULL;
}
