#include "engine/patch_state.h"

#include "engine/patch_notes.h"

const char OBSTACLE_CONTESTED[] = "another tracer or a debugger has a breakpoint there";
const char OBSTACLE_GLOBAL[] = "the file's uprobes are shared by too many processes";
const char OBSTACLE_SPANS_APART[] = "its spans have other sites that use uprobes";
const char OBSTACLE_RESTRICTED[] = "it has turned on seccomp, userfaultfd or the like";
const char OBSTACLE_LOCKED[] = "it may call mlockall, which would lock our memory too";

size_t state_index(const struct patched_file *file, const struct patch_state *state)
{
	return state - file->load.states;
}

const struct step *state_plan(const struct patched_file *file, const struct patch_state *state)
{
	uint32_t first_step = file->load.points->items[state_index(file, state)].first_step;

	return &file->binary->steps.items[first_step % STEP_SLOTS];
}

bool state_has_spans(const struct patched_file *file, const struct patch_state *state)
{
	return stub_site_has_spans(state_plan(file, state));
}

struct patched_process *patched_process_find(const struct watch *watch, pid_t pid)
{
	struct patched_process *process = NULL;

	if (watch->patches)
		HASH_FIND(hh, watch->patches->processes, &pid, sizeof pid, process);
	return process;
}

struct patched_process *patched_process_adopt(struct watch *watch, pid_t pid)
{
	struct patched_process *process = patched_process_find(watch, pid);

	if (!process) {
		process = xcalloc(1, sizeof *process);
		process->tenant.pid = pid;
		HASH_ADD(hh, watch->patches->processes, tenant.pid, sizeof pid, process);
	}
	return process;
}

struct patched_file *patched_file_adopt(struct patched_process *process,
					const struct binary *binary)
{
	vec_each(file, &process->files)
		if (file->binary == binary)
			return file;
	return vec_push(&process->files,
			(struct patched_file){ .binary = (struct binary *)binary,
					       .load = { &binary->points,
							 xcalloc(binary->points.count + 1,
								 sizeof(struct patch_state)),
							 &binary->numbers, 0 } });
}

size_t binary_find_load(const struct space *space, const struct binary *binary, uint64_t *bias)
{
	bias_list biases = { 0 };
	size_t count;

	space_find_loads(space, &binary->numbers, &binary->markers, &biases);
	if ((count = biases.count))
		*bias = *biases.items;
	vec_free(&biases);
	return count;
}

void patched_file_give_notes(const struct patched_process *process, const struct patched_file *file)
{
	if (!file->binary->needs_start && !file->binary->is_only_unwinder &&
	    process_live_thread(process->tenant.pid))
		patch_notes_give(file->binary, process->tenant.pid, file->load.states);
}

void patched_file_lose_spans(struct watch *watch, const struct patched_process *process,
			     const struct patched_file *file, uint64_t since_ns)
{
	if (watch->gaps.started_ns)
		gaps_add(&watch->gaps, file->binary->path, process->tenant.pid, GAP_UNPATCHED,
			 MAX(since_ns, watch->gaps.started_ns), clock_now_ns());
}
