#include "engine/checks.h"

#include "common/clock.h"
#include "engine/members.h"
#include "target/liveness.h"
#include "target/overlay.h"

#include <bpf/bpf.h>

#define FIRST_LOOK_NS (NS_PER_MS / 4)
#define YOUTH_NS (600 * NS_PER_MS)
#define EXEC_PATIENCE_NS (YOUTH_NS / 2)
#define CHILDREN_DELAY_NS (50 * NS_PER_MS)
#define CHILDREN_PERIOD_NS NS_PER_S

void checks_schedule(struct watch *watch, pid_t pid, uint64_t loaded_ns, bool is_urgent)
{
	struct young_process young = { pid, loaded_ns, is_urgent ? 0 : loaded_ns + FIRST_LOOK_NS };

	vec_each(known, &watch->young) {
		if (known->pid == pid) {
			*known = (struct young_process){ pid, loaded_ns,
							 MIN(known->due_ns, young.due_ns) };
			return;
		}
	}
	vec_push(&watch->young, young);
}

static bool needs_guardian(const struct binary *binary)
{
	return binary->markers.semaphores.count || binary->markers.jump_tag;
}

int checks_start_guardian(struct binary *binary)
{
	if (!needs_guardian(binary) || binary->guardian.pid)
		return 0;
	return guardian_start(&binary->guardian, binary->fd, &binary->numbers, &binary->markers);
}

static enum gap_reason raise_semaphores(const struct space *space, struct binary *binary,
					uint64_t bias, bool *was_low)
{
	if (checks_start_guardian(binary))
		return GAP_REFUSED;
	return semaphores_raise(space, &binary->numbers, &binary->markers, bias, was_low);
}

// A look takes a while, and another library may have taken the addresses meanwhile.
static bool is_still_loaded(pid_t pid, const struct binary *binary, uint64_t bias)
{
	bias_list biases = { 0 };
	bool is_loaded = false;
	struct space space;

	if (!space_open(&space, pid))
		space_find_loads(&space, &binary->numbers, &binary->markers, &biases);
	vec_each(found, &biases)
		is_loaded |= *found == bias;
	vec_free(&biases);
	space_close(&space);
	return is_loaded;
}

static enum gap_reason find_obstacle(const struct space *space, const struct process *process,
				     const struct use *use, uint64_t bias)
{
	const struct binary *binary = binary_of(use->file);
	enum gap_reason found =
		liveness_check(space, &binary->numbers, &binary->markers, bias, use_is_armed(use));

	return found && is_still_loaded(process->pid, binary, bias) ? found : GAP_NONE;
}

// Discarded pages come back from the file without their breakpoints. Returns what is still wrong.
static enum gap_reason arm_again(struct watch *watch, const struct space *space,
				 struct process *process, struct use *use, uint64_t bias)
{
	struct binary *binary = binary_of(use->file);
	enum gap_reason found;

	if (use->obstacle >= GAP_COPIED_UP)
		return use->obstacle;
	liveness_forget_dropped(space, &binary->markers, bias);
	links_refresh(&watch->links, binary, use->state == USE_GLOBAL_LINK ? 0 : process->pid);
	if ((found = find_obstacle(space, process, use, bias)) == GAP_DROPPED)
		return binary->numbers.is_on_overlay ? GAP_COPIED_UP : GAP_REFUSED;
	// Code that was never live has dropped nothing. Another thread than the first may have
	// called exec, and the task event that makes us renew its links is still on its way.
	arming_observe(&watch->arming, process, use,
		       use->is_seen_live || !use->checked_ns ? GAP_DROPPED : GAP_LOADED);
	return found;
}

// The path of a file that was copied up leads to the upper one, while the process runs the lower.
// Returns whether that is armed now.
static bool arm_lower_file(struct watch *watch, const struct space *space, pid_t pid,
			   const struct use *use)
{
	const struct binary *upper = binary_of(use->file);
	struct binary *lower = NULL;
	uint64_t since_ns = use->checked_ns;
	fd_list files = { 0 };

	vec_each(mapping, &space->maps.mappings) {
		if (!mapping->is_executable || !mapping_may_be_of(mapping, &upper->numbers) ||
		    files.count)
			continue;
		overlay_open_lower(space->maps.thread, mapping->path, &files);
		if (files.count)
			lower = catalog_add(watch->catalog, *files.items, mapping->path,
					    space->maps.thread);
	}
	vec_each(fd, &files)
		close(*fd);
	vec_free(&files);
	if (!lower || lower == upper)
		return false;
	if (!arming_find_use(arming_find(&watch->arming, pid), &lower->armed))
		members_map(watch, pid, lower, since_ns ?: watch->gaps.started_ns, GAP_LOADED);
	return true;
}

static enum gap_reason check_load(struct watch *watch, const struct space *space,
				  struct process *process, struct use *use, uint64_t bias)
{
	struct binary *binary = binary_of(use->file);
	enum gap_reason found, unraised = GAP_NONE;
	bool was_low = false;

	if (use_is_armed(use))
		unraised = raise_semaphores(space, binary, bias, &was_low);
	if (was_low && !use->obstacle)
		arming_observe(&watch->arming, process, use, GAP_LOADED);
	// If no side-band record has told of a new load, a library that is partly mapped is being
	// unloaded.
	else if (unraised == GAP_LOADED && use->obstacle != GAP_LOADED)
		unraised = GAP_NONE;
	found = find_obstacle(space, process, use, bias);
	if (found == GAP_DROPPED)
		found = arm_again(watch, space, process, use, bias);
	if (found == GAP_MOVED)
		liveness_repair_moved(space, &binary->numbers, &binary->markers, bias);
	return found ?: unraised;
}

static void check_use(struct watch *watch, const struct space *space, struct process *process,
		      size_t index, struct code_samples *samples)
{
	struct use *use = &process->uses.items[index];
	struct binary *binary = binary_of(use->file);
	enum gap_reason worst = GAP_NONE;
	bias_list biases = { 0 };

	if (!binary->markers.sites.count)
		return;
	space_find_loads(space, &binary->numbers, &binary->markers, &biases);
	vec_each(bias, &biases) {
		enum gap_reason found = check_load(watch, space, process, use, *bias);

		worst = MAX(worst, found);
		if (!found && use_is_armed(use))
			liveness_sample(space, &binary->numbers, &binary->markers, *bias, samples);
	}
	use->is_mapped = biases.count;
	if (binary->numbers.is_on_overlay && use_is_armed(use) &&
	    (worst == GAP_COPIED_UP || !biases.count) &&
	    arm_lower_file(watch, space, process->pid, use))
		worst = GAP_NONE;
	// That may have added a use, and moved this one.
	arming_observe(&watch->arming, process, &process->uses.items[index], worst);
	vec_free(&biases);
}

// /proc may show an exec or a load whose side-band record we have not read. What we saw would then
// be put down to the earlier program or load. The kernel writes the record first, so a peek after
// the look finds it, and reading it will bring on another look.
static bool is_ahead_of_records(const sideband_record_list *unread, pid_t pid,
				const struct use *use)
{
	vec_each(record, unread)
		if (record->pid == pid &&
		    (record->kind == SIDEBAND_EXEC ||
		     mapping_may_be_of(&record->mapping, &binary_of(use->file)->numbers)))
			return true;
	return false;
}

// If another thread than the first has called exec, the process's links arm nothing in the new
// program. Only the task event at the end of the exec says so, unless it is lost.
static bool may_have_stale_links(const struct process *process)
{
	return process->linked_count && process->exec_ns &&
	       clock_now_ns() < process->exec_ns + EXEC_PATIENCE_NS;
}

bool checks_look_into(struct watch *watch, struct process *process)
{
	struct code_samples samples = { 0 };
	const sideband_record_list *unread;
	struct space space;
	bool is_there;

	if (!process->uses.count || may_have_stale_links(process))
		return process_live_thread(process->pid);
	is_there = space_open(&space, process->pid) || space.maps.mappings.count;
	unread = sideband_peek(watch->sideband);
	for (size_t i = 0, count = process->uses.count; i < count && space.maps.mappings.count; i++)
		if (!is_ahead_of_records(unread, process->pid, &process->uses.items[i]))
			check_use(watch, &space, process, i, &samples);
	patches_check(watch, &space, process->pid);
	if (samples.items->address)
		bpf_map_update_elem(engine_map_fd(watch->engine, "code_samples"), &process->pid,
				    &samples, BPF_ANY);
	space_close(&space);
	return is_there || process_live_thread(process->pid);
}

bool checks_awaits_look(const struct process *process)
{
	vec_each(use, &process->uses)
		if (use->file->needs_look_at_load && use->obstacle == GAP_LOADED)
			return true;
	return false;
}

// An exit has its event, unless that was lost, so a process is dropped only if it is gone twice.
void checks_sweep(struct watch *watch, const struct armed_file *file)
{
	struct process *process, *next;

	HASH_ITER(hh, watch->arming.processes, process, next) {
		if ((file && !arming_find_use(process, file)) || checks_look_into(watch, process))
			continue;
		if (process->seems_gone)
			members_drop(watch, process);
		else
			process->seems_gone = true;
	}
}

void checks_clean_child(struct watch *watch, const struct process *parent, pid_t child)
{
	vec_each(use, &parent->uses) {
		struct binary *binary = binary_of(use->file);

		if (needs_guardian(binary) && !process_shares_memory(child, parent->pid))
			semaphores_lower_in(child, &binary->guardian, &binary->numbers,
					    &binary->markers);
		// A perf event removes its breakpoint from a child at the first hit there.
		binary->has_stray_children |= use->is_mapped && uprobe_has_multi();
		if (binary->has_stray_children && !watch->children_sweep_ns)
			watch->children_sweep_ns =
				MAX(clock_now_ns() + CHILDREN_DELAY_NS,
				    watch->last_children_sweep_ns + CHILDREN_PERIOD_NS);
	}
}

static void sweep_children(struct watch *watch)
{
	vec_each(binary, &watch->catalog->binaries) {
		if ((*binary)->has_stray_children && (*binary)->armed.state == FILE_PER_PROCESS)
			links_refresh(&watch->links, *binary, getpid());
		(*binary)->has_stray_children = false;
	}
	watch->last_children_sweep_ns = clock_now_ns();
	watch->children_sweep_ns = 0;
}

void checks_run(struct watch *watch)
{
	uint64_t now = clock_now_ns();

	// A look may add to the list.
	for (size_t i = 0; i < watch->young.count;) {
		struct young_process young = watch->young.items[i];
		struct process *process = arming_find(&watch->arming, young.pid);
		uint64_t age = now - MIN(now, young.loaded_ns);

		if (process && now < young.due_ns) {
			i++;
		} else if (process && checks_look_into(watch, process) && age < YOUTH_NS) {
			watch->young.items[i++].due_ns =
				now + (checks_awaits_look(process) ? age / 2
								   : MAX(3 * age, FIRST_LOOK_NS));
		} else {
			watch->young.items[i] = watch->young.items[--watch->young.count];
		}
	}
	if (watch->children_sweep_ns && now >= watch->children_sweep_ns)
		sweep_children(watch);
}

uint64_t checks_deadline(const struct watch *watch)
{
	uint64_t deadline = watch->children_sweep_ns ?: NEVER;

	vec_each(young, &watch->young)
		deadline = MIN(deadline, young->due_ns);
	return deadline;
}
