#include "engine/events.h"

#include "common/clock.h"
#include "engine/checks.h"
#include "engine/members.h"
#include "engine/strays.h"
#include "engine/traps.h"
#include "engine/users.h"
#include "target/liveness.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

static void take_fork(struct watch *watch, pid_t parent_pid, pid_t pid, uint64_t time_ns)
{
	struct process *parent = arming_find(&watch->arming, parent_pid);
	struct process *child = arming_find(&watch->arming, pid);

	// The hook and the side band each tell of a fork, and read the clock apart.
	if (child && (child->since_ns >= time_ns || child->parent == parent_pid))
		return;
	if (child)
		members_drop(watch, child);
	watch->has_seen_children |= parent != NULL;
	if (!watch_follows_forks(watch) && !watch_is_for_everyone(watch)) {
		if (parent)
			checks_clean_child(watch, parent, pid);
		return;
	}
	if (!parent && (watch_is_for_everyone(watch) || !members_include(watch, pid)))
		return;
	child = arming_add_process(&watch->arming, pid, time_ns);
	child->parent = parent_pid;
	if (parent)
		patches_fork(watch, parent, child, time_ns);
	else
		members_scan(watch, pid, time_ns, GAP_FORKED);
}

void events_take_record(struct watch *watch, const struct sideband_record *record)
{
	struct process *process = arming_find(&watch->arming, record->pid);
	// A process that has exited already still tells which files the next one will use.
	bool is_ours = process || members_include(watch, record->pid);

	switch (record->kind) {
	case SIDEBAND_FORK:
		// The kernel sends this record before our hook has made the child a member.
		if (watch->unwinder && record->pid > 0 && members_include(watch, record->parent) &&
		    (watch_follows_forks(watch) || members_include(watch, record->pid)))
			unwinder_fork(watch->unwinder, record->parent, record->pid,
				      record->time_ns);
		if (record->pid > 0)
			take_fork(watch, record->parent, record->pid, record->time_ns);
		break;
	case SIDEBAND_MMAP:
		if (!is_ours)
			users_meet_outsider(watch, &record->mapping, record->pid);
		else if (!members_take_mapping(watch, record, record->time_ns, GAP_LOADED))
			gaps_add(&watch->gaps, record->mapping.path, record->pid, GAP_UNREADABLE,
				 record->time_ns, clock_now_ns());
		break;
	case SIDEBAND_EXEC:
		if (is_ours && watch->unwinder)
			unwinder_exec(watch->unwinder, record->pid, record->time_ns);
		if (process && record->time_ns >= process->since_ns)
			patches_leave(watch, record->pid, false);
		if (process)
			arming_exec(&watch->arming, process, record->time_ns);
		break;
	case SIDEBAND_LEADER_EXIT:
		// Only -b needs this. For other targets, the hooks send a task event.
		if (!watch_is_for_everyone(watch) || !(process || (is_ours && watch->unwinder)) ||
		    process_live_thread(record->pid))
			break;
		if (process)
			members_drop(watch, process);
		else
			unwinder_exit(watch->unwinder, record->pid, clock_now_ns());
		break;
	}
}

// The file that the thread is mapping, if that is armed or, with `may_add`, has wanted probes.
static struct binary *binary_being_mapped(struct watch *watch, const struct task_event *event,
					  bool may_add)
{
	char link[48], path[PATH_MAX] = "";

	snprintf(link, sizeof link, "/proc/%u/fd/%u", event->tid, event->other);

	AUTO_CLOSE int fd = open_regular_file(AT_FDCWD, link);
	if (fd < 0)
		return NULL;
	if (may_add && readlink(link, path, sizeof path - 1) > 0 &&
	    catalog_wants(watch->catalog, fd, path))
		return catalog_add(watch->catalog, fd, path, (pid_t)event->tid);
	return catalog_find(watch->catalog, fd);
}

// The library's code is not mapped yet, and the kernel will arm it when it is.
static void take_mapping(struct watch *watch, const struct hold *hold)
{
	const struct task_event *event = &hold->event;
	bool is_ours = members_include(watch, (pid_t)event->pid);
	struct binary *binary;

	// Unless the thread waits, its descriptor may be another file's by now.
	if (hold->is_loaded || !hold->is_held || !(event->maps_code || is_ours) ||
	    !(binary = binary_being_mapped(watch, event, is_ours && !watch_is_for_everyone(watch))))
		return;
	if (binary->armed.is_on_request)
		return;
	if (is_ours)
		members_offer(watch, (pid_t)event->pid, binary, 0, GAP_NONE);
	else
		users_lose_exclusive(watch, binary, (pid_t)event->pid);
}

static void take_exit(struct watch *watch, struct process *process, const struct task_event *event)
{
	vec_each(use, &process->uses)
		if (event->other &&
		    (uint32_t)binary_of(use->file)->numbers.stat_inode == event->other &&
		    use_is_armed(use) && event->time_ns > use->armed_ns)
			arming_observe(&watch->arming, process, use, GAP_DROPPED);
	members_drop(watch, process);
}

void events_take(struct watch *watch, const struct hold *hold)
{
	const struct task_event *event = &hold->event;
	struct process *process = arming_find(&watch->arming, (pid_t)event->pid);

	if (process && process->since_ns > event->time_ns)
		process = NULL;
	if (process && event->time_ns >= process->exec_ns)
		process->exec_ns = 0;
	switch ((enum task_event_kind)event->kind) {
	case TASK_FORKED:
		if (hold->is_held)
			take_fork(watch, (pid_t)event->other, (pid_t)event->pid, event->time_ns);
		break;
	case TASK_EXECED:
		watch->has_launched_execed |= (pid_t)event->pid == watch->launched;
		if (process && event->other)
			arming_change_leader(&watch->arming, process, event->time_ns);
		// Its program may have been armed between the mapping and the end of the exec.
		if (process)
			arming_excuse(process, NULL, event->time_ns);
		break;
	case TASK_MAPPING:
		take_mapping(watch, hold);
		// The side-band record of its code is yet to come, and will not wake us.
		if (process && !hold->is_held)
			checks_schedule(watch, process->pid, event->time_ns, false);
		break;
	case TASK_JOINED:
		members_enumerate(watch, event->time_ns, GAP_JOINED);
		break;
	case TASK_RESTRICTING:
		patches_restrict(watch, (pid_t)event->pid);
		break;
	case TASK_FORKING:
	case TASK_STRAYED:
	case TASK_EVICTING:
		break;
	case TASK_TRAPPED:
		// That process runs on, and its exit may be the next event.
		if (hold->is_held_by_another)
			traps_take(watch, hold);
		break;
	case TASK_LEADERLESS:
		if (process)
			arming_lose_leader(&watch->arming, process, event->time_ns);
		break;
	case TASK_EXITED:
		if (process)
			take_exit(watch, process, event);
		break;
	}
}

static void repair_data(const struct binary *binary, const struct task_event *event)
{
	struct space space;

	if (!space_open(&space, (pid_t)event->tid))
		liveness_repair_data(&space, &binary->numbers, &binary->markers, event->address,
				     binary->status.st_size);
	space_close(&space);
}

static enum release finish_mapping(struct watch *watch, const struct hold *hold,
				   struct process *process)
{
	struct binary *binary = binary_being_mapped(watch, &hold->event, false);

	if (!binary)
		return RELEASE_NOW;
	if (!hold->event.maps_code && !hold->is_loaded)
		repair_data(binary, &hold->event);
	if (!process || !hold->is_held)
		return RELEASE_NOW;
	if (binary->armed.needs_look_at_load && !hold->is_loaded)
		return RELEASE_UNTIL_LOADED;
	if (hold->is_loaded)
		checks_look_into(watch, process);
	arming_excuse(process, &binary->armed, NEVER);
	return RELEASE_NOW;
}

enum release events_finish(struct watch *watch, const struct hold *hold)
{
	const struct task_event *event = &hold->event;
	struct process *process = arming_find(&watch->arming, (pid_t)event->pid);

	if (event->kind == TASK_STRAYED)
		return strays_take(watch, hold) ? RELEASE_WITHOUT_TRAP : RELEASE_NOW;
	if (event->kind == TASK_TRAPPED)
		return !hold->is_held_by_another && traps_take(watch, hold) ? RELEASE_WITHOUT_TRAP
									    : RELEASE_NOW;
	if (event->kind == TASK_MAPPING && event->wants_hold && watch->catalog->binaries.count)
		return finish_mapping(watch, hold, process);
	if (!process || !hold->is_held || event->kind == TASK_MAPPING ||
	    event->kind == TASK_FORKING || event->kind == TASK_RESTRICTING ||
	    event->kind == TASK_EVICTING ||
	    (event->kind == TASK_JOINED && event->other != event->pid))
		return RELEASE_NOW;
	if (event->kind != TASK_FORKED && process->uses.count)
		checks_look_into(watch, process);
	arming_excuse(process, NULL, NEVER);
	return RELEASE_NOW;
}

void events_recover(struct watch *watch, uint64_t since_ns)
{
	members_enumerate(watch, since_ns, GAP_FORKED);
	members_drop_exited(watch);
	for (struct process *process = watch->arming.processes; process; process = process->hh.next)
		members_scan(watch, process->pid, since_ns, GAP_LOADED);
	if (watch_is_for_everyone(watch))
		members_scan_everyone(watch);
	else
		users_survey_again(watch);
}
