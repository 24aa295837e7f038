#include "engine/members.h"

#include "common/clock.h"
#include "engine/checks.h"
#include "engine/postponed.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

bool members_include(const struct watch *watch, pid_t pid)
{
	return pid > 0 && pid != getpid() &&
	       (watch_is_for_everyone(watch) ||
		engine_has_pid(watch->engine, PID_SET_MEMBERS, pid));
}

struct process *members_adopt(struct watch *watch, pid_t pid, uint64_t since_ns)
{
	return arming_find(&watch->arming, pid)
		       ?: arming_add_process(&watch->arming, pid, since_ns);
}

void members_drop(struct watch *watch, struct process *process)
{
	if (watch->unwinder)
		unwinder_exit(watch->unwinder, process->pid, clock_now_ns());
	watch->last_exited = process->pid;
	patches_leave(watch, process->pid, true);
	vec_each(binary, &watch->catalog->binaries)
		return_sites_forget_process(*binary, watch->catalog, process->pid);
	arming_remove_process(&watch->arming, process);
}

void members_drop_exited(struct watch *watch)
{
	struct process *process, *next;

	HASH_ITER(hh, watch->arming.processes, process, next)
		if (!process_live_thread(process->pid))
			members_drop(watch, process);
}

void members_map(struct watch *watch, pid_t pid, struct binary *binary, uint64_t time_ns,
		 enum gap_reason reason)
{
	binary->was_loaded = true;
	binary->used_ns = clock_now_ns();
	patches_map(watch, pid, binary);
	arming_map(&watch->arming, members_adopt(watch, pid, time_ns), &binary->armed, time_ns,
		   reason);
	if (time_ns)
		checks_schedule(watch, pid, time_ns, binary->armed.needs_look_at_load);
}

static bool has_probes(const struct process *process)
{
	if (!process)
		return false;
	vec_each(use, &process->uses)
		if (use->is_mapped && !binary_of(use->file)->is_only_unwinder)
			return true;
	return false;
}

void members_offer(struct watch *watch, pid_t pid, struct binary *binary, uint64_t time_ns,
		   enum gap_reason reason)
{
	bool is_first = !has_probes(arming_find(&watch->arming, pid));

	if (is_first && binary->is_only_unwinder)
		return;
	members_map(watch, pid, binary, time_ns, reason);
	if (is_first && !watch_is_for_everyone(watch) &&
	    questions_follow_unwinding(watch->catalog->plan->questions) &&
	    has_probes(arming_find(&watch->arming, pid)))
		members_scan(watch, pid, 0, GAP_NONE);
}

static void tell_unwinder(struct watch *watch, const struct sideband_record *record, int fd)
{
	const struct mapping *mapping = &record->mapping;
	AUTO_CLOSE int root = fd < 0 ? -ENOENT : process_open_root(record->thread);

	unwinder_map_live(watch->unwinder, record->pid, record->thread, record->time_ns,
			  &(struct code_mapping){ mapping->start, mapping->end, mapping->offset,
						  mapping->path, fd, root });
}

// The one armed file that has the mapping's inode number, if there is just one.
static struct binary *binary_by_number(const struct watch *watch, const struct mapping *mapping,
				       bool *exists)
{
	struct binary *found = NULL;

	*exists = false;
	vec_each(binary, &watch->catalog->binaries) {
		if ((*binary)->armed.state == FILE_RETIRED || (*binary)->armed.is_on_request ||
		    !mapping_may_be_of(mapping, &(*binary)->numbers))
			continue;
		found = *exists ? NULL : *binary;
		*exists = true;
	}
	return found;
}

bool members_take_mapping(struct watch *watch, const struct sideband_record *record,
			  uint64_t time_ns, enum gap_reason reason)
{
	const struct mapping *mapping = &record->mapping;
	bool is_numbered_alike;
	struct binary *alike = binary_by_number(watch, mapping, &is_numbered_alike), *binary = NULL;
	bool is_wanted = watch_is_for_everyone(watch) ? is_numbered_alike : watch->has_files;
	bool is_known = alike && mapping_is_surely_of(mapping, &alike->numbers);
	AUTO_CLOSE int fd = mapping->inode && ((is_wanted && !is_known) || watch->unwinder)
				    ? mapping_open(record->thread, mapping)
				    : -ENOENT;

	if (watch->unwinder && mapping->is_executable)
		tell_unwinder(watch, record, fd);
	if (!mapping->inode || !is_wanted || fd == -EINVAL)
		return true;
	// While we hold a file open, its number stays its own on its device.
	if (fd < 0)
		binary = alike && (alike->numbers.is_on_overlay ||
				   alike->numbers.device == mapping->device)
				 ? alike
				 : NULL;
	else if (!watch_is_for_everyone(watch) && catalog_wants(watch->catalog, fd, mapping->path))
		binary = catalog_add(watch->catalog, fd, mapping->path, record->thread);
	else if (watch_is_for_everyone(watch) || is_numbered_alike)
		binary = catalog_find(watch->catalog, fd);
	if (binary) {
		// A process that a scan has found is dated by that scan, so that an earlier exec
		// whose record is still unread changes nothing.
		members_adopt(watch, record->pid, record->time_ns);
		members_offer(watch, record->pid, binary, time_ns, reason);
	}
	return binary || fd >= 0 || watch_is_for_everyone(watch) ||
	       catalog_has_dismissed(watch->catalog, mapping->inode, mapping->path) ||
	       !file_choice_accepts(&watch->catalog->choice, -1, mapping->path);
}

static bool has_use_for(const struct process *process, const struct mapping *mapping)
{
	if (!process)
		return false;
	vec_each(use, &process->uses)
		if (use->is_mapped && mapping_may_be_of(mapping, &binary_of(use->file)->numbers))
			return true;
	return false;
}

int members_scan(struct watch *watch, pid_t pid, uint64_t time_ns, enum gap_reason reason)
{
	struct sideband_record record = { .pid = pid, .time_ns = clock_now_ns() };
	struct process *process;
	struct maps maps;
	int error = maps_read(&maps, pid);

	record.thread = maps.thread;
	vec_each(mapping, &maps.mappings) {
		bool is_known = has_use_for(arming_find(&watch->arming, pid), mapping);

		record.mapping = *mapping;
		if ((maps_has_code_of(&maps, mapping) ||
		     (watch->unwinder && mapping->is_executable)) &&
		    !members_take_mapping(watch, &record, is_known ? 0 : time_ns, reason) &&
		    process_live_thread(pid))
			gaps_add(&watch->gaps, mapping->path, pid, GAP_UNREADABLE, time_ns, 0);
	}
	process = arming_find(&watch->arming, pid);
	if (process && !process->is_leaderless && maps.mappings.count && maps.thread != pid)
		arming_lose_leader(&watch->arming, process, time_ns);
	maps_free(&maps);
	return error;
}

// Adopts and scans those of the list that are new, and frees it.
static void adopt_all(struct watch *watch, pid_list *pids, uint64_t time_ns, enum gap_reason reason)
{
	vec_each(pid, pids) {
		int error;

		if (*pid == getpid() || arming_find(&watch->arming, *pid))
			continue;
		// The bit comes first, so that an exit after the look below has its event.
		engine_set_pid(watch->engine, PID_SET_MEMBERS, *pid, true);
		if (!process_live_thread(*pid))
			continue;
		members_adopt(watch, *pid, clock_now_ns());
		if ((error = members_scan(watch, *pid, time_ns, reason)))
			process_refuse(*pid, error);
	}
	vec_free(pids);
}

// A process that forks before its bit is set has a child without one, so this goes on until a
// round finds no such child.
static void adopt_descendants(struct watch *watch)
{
	for (bool missed = true; missed;) {
		pid_list pids = { 0 };

		for (struct process *process = watch->arming.processes; process;
		     process = process->hh.next)
			vec_push(&pids, process->pid);
		procfs_add_descendants(&pids);
		missed = false;
		vec_each(pid, &pids)
			missed |= *pid != getpid() && !members_include(watch, *pid);
		adopt_all(watch, &pids, 0, GAP_NONE);
	}
}

static int compare_pids(const void *left, const void *right)
{
	return *(const pid_t *)left - *(const pid_t *)right;
}

// A process has left the cgroup. It is an outsider now, so a global link must be split.
static void drop_leaver(struct watch *watch, struct process *process)
{
	VEC(struct armed_file *) files = { 0 };
	pid_t pid = process->pid;

	engine_set_pid(watch->engine, PID_SET_MEMBERS, pid, false);
	vec_each(use, &process->uses)
		if (use->is_mapped)
			vec_push(&files, use->file);
	members_drop(watch, process);
	vec_each(file, &files) {
		struct binary *binary = binary_of(*file);

		semaphores_lower_in(pid, &binary->guardian, &binary->numbers, &binary->markers);
		arming_set_exclusive(&watch->arming, *file, false);
	}
	vec_free(&files);
}

// The cgroup does not list an exiting process either, but that has a task event of its own.
static void drop_leavers(struct watch *watch, pid_list *present)
{
	struct process *process, *next;

	if (present->count)
		qsort(present->items, present->count, sizeof(pid_t), compare_pids);
	HASH_ITER(hh, watch->arming.processes, process, next)
		if (!(present->count && bsearch(&process->pid, present->items, present->count,
						sizeof(pid_t), compare_pids)) &&
		    process_live_thread(process->pid))
			drop_leaver(watch, process);
}

void members_enumerate(struct watch *watch, uint64_t time_ns, enum gap_reason reason)
{
	pid_list all = { 0 }, pids = { 0 };

	watch->enumerated_ns = clock_now_ns();
	if (watch->target->cgroup) {
		cgroup_processes(watch->cgroup_fd, &pids);
		drop_leavers(watch, &pids);
	} else if (watch_follows_forks(watch)) {
		procfs_processes(&all);
	}
	vec_each(pid, &all)
		if (members_include(watch, *pid))
			vec_push(&pids, *pid);
	vec_free(&all);
	adopt_all(watch, &pids, time_ns, reason);
}

void members_scan_everyone(struct watch *watch)
{
	pid_list all = { 0 };

	procfs_processes(&all);
	vec_each(pid, &all)
		if (members_include(watch, *pid))
			members_scan(watch, *pid, 0, GAP_NONE);
	vec_free(&all);
	watch->has_scanned_everyone = true;
}

// A service's restart removes its cgroup and makes another of the same name.
static void follow_cgroup(struct watch *watch)
{
	__u64 *id = &watch->engine->control->scope.cgroup_id;
	struct stat status;
	int fd;

	if (stat(watch->target->cgroup, &status) || status.st_ino == *id ||
	    (fd = cgroup_open(watch->target->cgroup)) < 0)
		return;
	close(watch->cgroup_fd);
	watch->cgroup_fd = fd;
	*id = status.st_ino;
	members_enumerate(watch, watch->enumerated_ns, GAP_JOINED);
	diag_note("%s was made anew, and is traced from now on", watch->target->cgroup);
}

static void follow_file(struct watch *watch)
{
	char *way = resolve_file(watch->target->file), *path = way ? realpath(way, NULL) : NULL;
	AUTO_CLOSE int fd = way ? open_regular_file(AT_FDCWD, way) : -1;
	struct binary *binary = NULL;

	if (fd >= 0 && !fstat(fd, &watch->named_status))
		binary = catalog_add(watch->catalog, fd, path ?: way, 0);
	free(path);
	if (way) {
		free(watch->named_path);
		watch->named_path = way;
	}
	if (!binary || binary == watch->named)
		return;
	if (watch->named)
		watch->named->is_pinned = false;
	binary->is_pinned = binary->is_successor = true;
	watch->named = binary;
	watch->has_scanned_everyone = false;
}

// Not every change has an event: a mount has none.
static bool has_named_file_changed(const struct watch *watch)
{
	struct stat status;

	return !stat(watch->named_path, &status) &&
	       !file_is_unchanged(&watch->named_status, &status);
}

static void watch_names(struct watch *watch)
{
	path_watch_clear(&watch->path_watch);
	if (watch->target->cgroup)
		path_watch_add(&watch->path_watch, watch->target->cgroup);
	if (watch->named_path)
		path_watch_add(&watch->path_watch, watch->named_path);
}

void members_follow_name(struct watch *watch, bool is_thorough)
{
	const char *cgroup = watch->target->cgroup;
	bool has_changed = path_watch_has_changed(&watch->path_watch);

	if (watch->is_finishing)
		return;
	if (has_changed)
		watch_names(watch);
	if (cgroup && (has_changed || is_thorough))
		follow_cgroup(watch);
	if (watch->named_path && (has_changed || is_thorough || has_named_file_changed(watch)))
		follow_file(watch);
}

// Its own file is armed before it runs, as a set-user-id one may be beyond our right to hold.
static void adopt_launched(struct watch *watch)
{
	char *way = resolve_command(watch->target->command[0]),
	     *path = way ? realpath(way, NULL) : NULL;
	AUTO_CLOSE int fd = path && watch->has_files ? open_regular_file(AT_FDCWD, path) : -1;
	struct binary *binary = fd >= 0 && file_choice_accepts(&watch->catalog->choice, fd, path)
					? catalog_add(watch->catalog, fd, path, watch->launched)
					: NULL;

	engine_set_pid(watch->engine, PID_SET_MEMBERS, watch->launched, true);
	members_adopt(watch, watch->launched, 0);
	if (binary)
		members_map(watch, watch->launched, binary, 0, GAP_NONE);
	if (fd >= 0)
		postponed_avoid_for_launch(watch, path);
	free(way);
	free(path);
}

static int adopt_cgroup(struct watch *watch)
{
	struct stat status;

	if ((watch->cgroup_fd = cgroup_open(watch->target->cgroup)) < 0)
		return watch->cgroup_fd;
	if (fstat(watch->cgroup_fd, &status))
		return diag_errno("cannot read the cgroup %s: %m", watch->target->cgroup);
	watch->engine->control->scope.cgroup_id = status.st_ino;
	members_enumerate(watch, 0, GAP_NONE);
	return 0;
}

int members_start(struct watch *watch)
{
	const struct target *target = watch->target;

	watch_names(watch);
	if (target->cgroup)
		return adopt_cgroup(watch);
	if (watch->launched)
		adopt_launched(watch);
	// The first update drops those that have exited by then.
	vec_each(pid, &target->pids) {
		int error;

		engine_set_pid(watch->engine, PID_SET_MEMBERS, *pid, true);
		members_adopt(watch, *pid, 0);
		if ((error = members_scan(watch, *pid, 0, GAP_NONE)))
			return process_refuse(*pid, error);
	}
	if (target->follows && !watch->launched)
		adopt_descendants(watch);
	if (watch_is_for_everyone(watch) && watch->unwinder)
		members_scan_everyone(watch);
	return 0;
}
