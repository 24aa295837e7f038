#include "engine/unpatch.h"

#include "engine/evictions.h"
#include "patch/progress.h"

#include <fcntl.h>
#include <sys/mman.h>

static const char OBSTACLE_UNDONE[] =
	"another tracer, a debugger or the process itself has undone the patch";

// A jump that a killed run has left is nobody's.
static bool is_used_by_another(const struct space *space, uint64_t site)
{
	struct jump jump = jump_at(space, site);
	uint8_t first = 0;

	space_read(space, site, &first, 1);
	return first == INT3 || (jump.is_in_force && home_is_live(space, jump.thunk.entry));
}

// Any breakpoint that is there before our link is another's.
static void note_breakpoints(struct watch *watch, struct binary *binary, pid_t pid)
{
	struct patched_process *process;
	struct patched_file *file;
	struct space space;
	uint64_t bias;

	if ((process = patched_process_adopt(watch, pid))->is_forked)
		return;
	file = patched_file_adopt(process, binary);
	if (!space_open(&space, pid) && binary_find_load(&space, binary, &bias))
		each_state(state, file)
			state->is_contested |= is_used_by_another(
				&space,
				bias + binary->points.items[state_index(file, state)].address);
	space_close(&space);
}

void unpatch_note_global_breakpoints(const struct watch *watch, const struct patched_file *file)
{
	const struct binary *binary = file->binary;
	AUTO_CLOSE int memory = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	char *start;

	// The link that clears untraced children of their breakpoints is one for our own process.
	if (binary->armed.closing_count && !watch_follows_forks(watch))
		return;
	start = mmap(NULL, binary->status.st_size, PROT_READ, MAP_PRIVATE, binary->fd, 0);
	if (start == MAP_FAILED)
		return;
	each_state(state, file) {
		uint8_t first = 0;

		// The file may have been cut short, so it is not read directly.
		if (pread(memory, &first, 1,
			  (off_t)(start + binary->points.items[state_index(file, state)].offset)) >
		    0)
			state->is_contested |= first == INT3;
	}
	munmap(start, binary->status.st_size);
}

void unpatch_process(struct watch *watch, struct patched_process *process,
		     const struct space *space, const char *obstacle, bool takes_all)
{
	vec_each(file, &process->files) {
		bool had_spans = false, has_samples = false;

		each_state(state, file) {
			if (!state->is_patched || !(takes_all || state_has_spans(file, state)))
				continue;
			if (!has_samples)
				jumps_sample(space, &file->binary->markers, file->load.bias,
					     &process->unpatched);
			has_samples = true;
			had_spans |= state_has_spans(file, state);
			patcher_set_breakpoint(space, &file->load, state_index(file, state));
			state->is_patched = false;
			state->obstacle = obstacle;
		}
		patched_file_give_notes(process, file);
		if (had_spans)
			patched_file_lose_spans(watch, process, file, clock_now_ns());
	}
	process->spans = SPANS_IN_KERNEL;
}

static void unpatch_all(struct watch *watch, struct patched_process *process, const char *obstacle)
{
	struct space space;

	if (!process->tenant.window)
		return;
	if (!space_open(&space, process->tenant.pid))
		unpatch_process(watch, process, &space, obstacle, true);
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
		unpatch_all(watch, process, OBSTACLE_GLOBAL);
}

static void check_file(struct watch *watch, struct patched_process *process,
		       struct patched_file *file, const struct space *space)
{
	bool has_lost_spans = false;
	uint64_t since_ns = file->checked_ns, bias = 0;

	file->checked_ns = clock_now_ns();
	if (file->is_due || !binary_find_load(space, file->binary, &bias) ||
	    bias != file->load.bias)
		return;
	// Newer kernels put no breakpoint over a jump, so we make way ourselves.
	unpatch_note_global_breakpoints(watch, file);
	each_state(state, file) {
		if (state->is_patched && state->is_contested)
			patcher_set_breakpoint(space, &file->load, state_index(file, state));
		if (!state->is_patched ||
		    !patcher_finds_undone(space, &file->load, state_index(file, state)))
			continue;
		*state = (struct patch_state){ OBSTACLE_UNDONE, .is_contested = true };
		has_lost_spans |= state_has_spans(file, state);
	}
	patched_file_give_notes(process, file);
	if (!has_lost_spans)
		return;
	unpatch_process(watch, process, space, OBSTACLE_SPANS_APART, false);
	patched_file_lose_spans(watch, process, file, since_ns);
}

void patches_check(struct watch *watch, const struct space *space, pid_t pid)
{
	struct patched_process *process = patched_process_find(watch, pid);

	if (!process || !process->tenant.window)
		return;
	vec_each(file, &process->files)
		check_file(watch, process, file, space);
	evictions_check(watch, process, space);
}

void unpatch_and_wait(struct watch *watch, struct patched_process *process, const char *obstacle)
{
	if (!process->tenant.window)
		return;
	unpatch_all(watch, process, obstacle);
	progress_await(process->tenant.pid);
}

void patches_restrict(struct watch *watch, pid_t pid)
{
	struct patched_process *process = patched_process_find(watch, pid);
	struct space space;

	if (!watch->patches || !arming_find(&watch->arming, pid) ||
	    (process && process->is_restricted))
		return;
	process = patched_process_adopt(watch, pid);
	process->is_restricted = true;
	unpatch_and_wait(watch, process, OBSTACLE_RESTRICTED);
	if (!process->tenant.window)
		return;
	if (!space_open(&space, pid))
		stub_forbid_calls(space.memory, process->tenant.home.code);
	space_close(&space);
	stubs_withdraw(process->tenant.window);
}

static void make_way(struct watch *watch, struct patched_process *process, uint64_t offset)
{
	bool is_in_the_way = false;
	struct space space;

	vec_each(file, &process->files) {
		each_state(state, file) {
			if (file->load.points->items[state_index(file, state)].offset != offset)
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

int unpatch_take_restriction(void *context, void *data, size_t size)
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
	if (restriction->call == RESTRICTS_CALLS)
		patches_restrict(watch, (pid_t)restriction->pid);
	else
		evictions_take_call(watch, (pid_t)restriction->pid, restriction->call);
	watch->engine->doorbells[restriction->cpu].unpatched_pid = restriction->pid;
	return 0;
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

		if (process->tenant.window || process->unpatched.count)
			space_open(&space, process->tenant.pid);
		copies_repair(&space, &process->unpatched);
		vec_each(file, &process->files) {
			if (!binary_find_load(&space, file->binary, &file->load.bias))
				continue;
			jumps_remove(&space, &file->binary->markers, file->load.bias);
			each_state(state, file) {
				uint64_t semaphore =
					file->load.points->items[state_index(file, state)]
						.semaphore;

				if (semaphore && state->is_contested)
					count_breakpoints(&space, file, semaphore);
				state->is_patched = false;
			}
		}
		space_close(&space);
	}
}
