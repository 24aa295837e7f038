#include "engine/arming.h"

#include "common/clock.h"

#include <errno.h>
#include <string.h>

// A cookie with this pid reports nothing: its link only keeps breakpoints in place.
#define NOBODY UINT32_MAX
#define SETTLE_PATIENCE_NS (10 * NS_PER_S)
#define SWEEP_DELAY_NS (50 * NS_PER_MS)
#define SWEEP_PERIOD_NS NS_PER_S

// One file's links: for everyone, or for one process.
struct armed_file {
	struct binary *binary;
	unsigned version;
	fd_list links, anchor_links;
	bool is_wide;
	uint64_t unsettled_since_ns; // while its anchors wait; else 0
};

struct armed_process {
	VEC(struct armed_file) files;
	bool wants_sweep;
};

// Plain -p arms each process alone, so that other users of its files pay nothing.
static bool arms_each_process(const struct arming *arming)
{
	return arming->engine->sizing.settings.scope == SCOPE_PIDS;
}

static int refuse(const struct binary *binary)
{
	if (errno == EACCES || errno == EPERM)
		return diag_fail(
			"not permitted to arm %s; run with sudo ('usdtprobe doctor' says more)",
			binary->path);
	if (errno == EINVAL)
		return diag_fail(
			"cannot arm %s: another tracer may hold one of these probes with a different semaphore; stop it first",
			binary->path);
	return diag_fail("cannot arm %s: %m%s", binary->path,
			 errno == EMFILE ? "; raise 'ulimit -Hn', or name fewer probes" : "");
}

// Arms in process `pid`, or in all with 0, and reports hits of `reported`, or of the scope with 0.
static int attach(const struct arming *arming, const struct binary *binary,
		  const place_list *places, pid_t pid, uint32_t reported, fd_list *links)
{
	struct uprobe_place *copies;
	int status;

	if (!places->count)
		return 0;
	copies = xmemdup(places->items, places->count * sizeof *copies);
	for (size_t i = 0; i < places->count; i++)
		copies[i].cookie = COOKIE(copies[i].cookie, reported);
	status = uprobe_attach(arming->engine->probe_program, binary->fd, pid, copies,
			       places->count, links);
	free(copies);
	return status && errno != ESRCH ? refuse(binary) : 0;
}

// At once, as what replaces these links would report each hit again.
static void drop_outdated(struct armed_file *file)
{
	if (file->version == file->binary->version)
		return;
	uprobe_detach(&file->links);
	uprobe_detach(&file->anchor_links);
	*file = (struct armed_file){ .binary = file->binary,
				     .version = file->binary->version,
				     .unsettled_since_ns =
					     file->binary->anchors.count ? clock_now_ns() : 0 };
}

static int arm_for_everyone(struct arming *arming, struct binary *binary)
{
	if (!binary->armed)
		binary->armed =
			xmemdup(&(struct armed_file){ .binary = binary }, sizeof *binary->armed);
	drop_outdated(binary->armed);
	return binary->armed->links.count
		       ? 0
		       : attach(arming, binary, &binary->places, 0, 0, &binary->armed->links);
}

// The kernel finds a process by its first thread. Once that is gone, only a link for everyone keeps
// it armed. A multi link then goes on reporting, while a perf event falls silent.
static int arm_for_process(struct arming *arming, const struct process *process,
			   struct armed_file *file, bool is_leaderless)
{
	const struct binary *binary = file->binary;
	bool still_reports = uprobe_has_multi() && file->links.count;

	if (process->has_new_leader && uprobe_has_multi()) {
		uprobe_detach(&file->links);
		still_reports = file->is_wide = false;
	} else if (!file->is_wide && !still_reports && (process->has_new_leader || is_leaderless)) {
		fd_list_move(&arming->retired, &file->links);
	}
	if (is_leaderless && !file->is_wide) {
		file->is_wide = true;
		return attach(arming, binary, &binary->places, 0,
			      still_reports ? NOBODY : (uint32_t)process->pid, &file->links);
	}
	return file->links.count ? 0
				 : attach(arming, binary, &binary->places, process->pid,
					  process->pid, &file->links);
}

// Whether each semaphore's page is last mapped read-only, as its alias, and then writable, as
// itself, and writable nowhere else. Until then the file is still being loaded.
static bool is_settled(const struct binary *binary, const struct maps *maps)
{
	vec_each(anchor, &binary->anchors) {
		const struct mapping *alias = NULL, *real = NULL;

		vec_each(mapping, &maps->mappings) {
			if (mapping->inode != binary->status.st_ino ||
			    anchor->offset - mapping->offset >= mapping->end - mapping->start)
				continue;
			if (real && real->is_writable)
				return false;
			alias = real;
			real = mapping;
		}
		if (!alias || alias->is_executable || !real->is_writable)
			return false;
	}
	return true;
}

static int arm_anchors(struct arming *arming, const struct process *process,
		       struct armed_file *file)
{
	uint64_t now = clock_now_ns();
	bool is_ready;
	struct maps maps;

	if (!file->binary->anchors.count)
		return 0;
	if (process->remapped == file->binary || process->has_execed) {
		uprobe_detach(&file->anchor_links);
		file->unsettled_since_ns = now;
	}
	if (!file->unsettled_since_ns)
		return 0;
	is_ready = !maps_read(&maps, process->pid) && is_settled(file->binary, &maps);
	if (is_ready || now - file->unsettled_since_ns > SETTLE_PATIENCE_NS) {
		file->unsettled_since_ns = 0;
	} else {
		arming->unsettled_count++;
		arming->retry_ns =
			MIN(arming->retry_ns, now + (now - file->unsettled_since_ns) / 2);
	}
	maps_free(&maps);
	return is_ready ? attach(arming, file->binary, &file->binary->anchors, maps.thread, NOBODY,
				 &file->anchor_links)
			: 0;
}

static void retire_process(struct arming *arming, struct process *process)
{
	if (!process->armed)
		return;
	vec_each(file, &process->armed->files) {
		fd_list_move(&arming->retired, &file->links);
		fd_list_move(&arming->retired, &file->anchor_links);
	}
	vec_free(&process->armed->files);
	free(process->armed);
	process->armed = NULL;
}

static int arm_process(struct arming *arming, struct process *process)
{
	bool is_leaderless = arms_each_process(arming) && process->leader_is_gone &&
			     process_live_thread(process->pid);
	struct armed_process *armed =
		process->armed ?: (process->armed = xcalloc(1, sizeof *armed));

	while (armed->files.count < process->binaries.count)
		vec_push(&armed->files,
			 (struct armed_file){
				 .binary = process->binaries.items[armed->files.count] });
	vec_each(file, &armed->files) {
		drop_outdated(file);
		if ((arms_each_process(arming) &&
		     arm_for_process(arming, process, file, is_leaderless)) ||
		    arm_anchors(arming, process, file))
			return -1;
	}
	if (process->has_forked && arms_each_process(arming) && uprobe_has_multi()) {
		armed->wants_sweep = true;
		arming->sweep_ns = arming->sweep_ns
					   ?: MAX(clock_now_ns() + SWEEP_DELAY_NS,
						  arming->last_sweep_ns + SWEEP_PERIOD_NS);
	}
	return 0;
}

// A child inherits its parent's breakpoints, and under a multi link would trap on them for ever.
// Whenever a link is closed, the kernel clears them from each process that no link is for.
static void sweep_children(struct arming *arming)
{
	for (struct process *process = arming->watch->processes; process;
	     process = process->hh.next) {
		if (!process->armed || !process->armed->wants_sweep)
			continue;
		process->armed->wants_sweep = false;
		vec_each(file, &process->armed->files) {
			attach(arming, file->binary, &file->binary->places, getpid(), NOBODY,
			       &arming->retired);
			attach(arming, file->binary, &file->binary->anchors, getpid(), NOBODY,
			       &arming->retired);
		}
	}
	arming->last_sweep_ns = clock_now_ns();
	arming->sweep_ns = 0;
}

static void announce_leaderless(struct control *control)
{
	uint32_t pid = __atomic_exchange_n(&control->scope.leaderless_pid, 0, __ATOMIC_RELAXED);

	if (pid)
		diag_note(
			"the first thread of process %u has exited, and this kernel may have missed hits until now; -F is exact",
			pid);
}

int arming_update(struct arming *arming)
{
	bool visits_all = arming->unsettled_count;
	unsigned versions = 0;
	int status = engine_install(arming->engine, arming->catalog->plan);

	vec_each(binary, &arming->catalog->binaries) {
		versions += (*binary)->version;
		if (!status && !arms_each_process(arming))
			status = arm_for_everyone(arming, *binary);
	}
	visits_all |= versions != arming->versions_seen;
	arming->versions_seen = versions;
	arming->unsettled_count = 0;
	arming->retry_ns = NEVER;
	vec_each(process, &arming->watch->changed) {
		if ((*process)->has_exited)
			retire_process(arming, *process);
		else if (!status && !visits_all)
			status = arm_process(arming, *process);
	}
	for (struct process *process = arming->watch->processes; process && visits_all && !status;
	     process = process->hh.next)
		status = arm_process(arming, process);
	arming->engine->control->scope.holds_at_mprotect = arming->unsettled_count > 0;
	announce_leaderless(arming->engine->control);
	watch_settle(arming->watch);
	if (arming->sweep_ns && clock_now_ns() >= arming->sweep_ns)
		sweep_children(arming);
	return status;
}

uint64_t arming_deadline(const struct arming *arming)
{
	return MIN(arming->retry_ns, arming->sweep_ns ?: NEVER);
}

void arming_retire_all(struct arming *arming)
{
	for (struct process *process = arming->watch->processes; process;
	     process = process->hh.next)
		retire_process(arming, process);
	vec_each(process, &arming->watch->changed)
		retire_process(arming, *process);
	vec_each(binary, &arming->catalog->binaries) {
		if ((*binary)->armed)
			fd_list_move(&arming->retired, &(*binary)->armed->links);
		free((*binary)->armed);
		(*binary)->armed = NULL;
	}
}
