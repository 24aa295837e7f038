#include "target/watch.h"

#include "bpf/control.h"
#include "common/clock.h"

#include <sys/epoll.h>
#include <sys/pidfd.h>

// Notices come for all processes. While only others make them, we read them by the clock.
#define QUIET_NS NS_PER_S
#define MUTE_NS (100 * NS_PER_MS)
// Nothing announces a process that is moved into a cgroup.
#define CENSUS_NS (250 * NS_PER_MS)

static bool follows_forks(const struct watch *watch)
{
	return watch->target->follows || watch->target->command;
}

static bool is_member(const struct watch *watch, pid_t pid)
{
	return watch->members && pid > 0 && pid < PIDS_MAX &&
	       __atomic_load_n(&watch->members[pid / 64], __ATOMIC_RELAXED) >> pid % 64 & 1;
}

static void set_member(struct watch *watch, pid_t pid, bool is_in)
{
	if (watch->members && is_in)
		__atomic_fetch_or(&watch->members[pid / 64], 1ULL << pid % 64, __ATOMIC_SEQ_CST);
	else if (watch->members)
		__atomic_fetch_and(&watch->members[pid / 64], ~(1ULL << pid % 64),
				   __ATOMIC_SEQ_CST);
}

static void mark_changed(struct watch *watch, struct process *process)
{
	if (!process->is_changed)
		vec_push(&watch->changed, process);
	process->is_changed = true;
	watch->last_news_ns = clock_now_ns();
}

static struct process *find(const struct watch *watch, pid_t pid)
{
	struct process *process;

	HASH_FIND_INT(watch->processes, &pid, process);
	return process;
}

static void mark_exited(struct watch *watch, struct process *process)
{
	mark_changed(watch, process);
	process->has_exited = true;
	HASH_DEL(watch->processes, process);
	close(process->pidfd);
	if (!follows_forks(watch))
		set_member(watch, process->pid, false);
}

// Takes the pidfd. Returns NULL if that is -1, as for a process that is gone already.
static struct process *adopt(struct watch *watch, pid_t pid, int pidfd)
{
	struct process *process;

	if (pidfd < 0)
		return NULL;
	process = xcalloc(1, sizeof *process);
	process->pid = pid;
	process->pidfd = pidfd;
	HASH_ADD_INT(watch->processes, pid, process);
	epoll_ctl(watch->exits_fd, EPOLL_CTL_ADD, pidfd,
		  &(struct epoll_event){ .events = EPOLLIN, .data.ptr = process });
	mark_changed(watch, process);
	return process;
}

static void add_binary(struct watch *watch, struct process *process, struct binary *binary,
		       bool is_new_mapping)
{
	mark_changed(watch, process);
	vec_each(known, &process->binaries) {
		if (*known == binary) {
			if (is_new_mapping)
				process->remapped = binary;
			return;
		}
	}
	vec_push(&process->binaries, binary);
}

static void tell_unwinder(struct watch *watch, const struct notice *notice, int fd)
{
	const struct mapping *mapping = &notice->mapping;
	AUTO_CLOSE int root = process_open_root(notice->thread);

	unwinder_map(watch->unwinder, notice->pid, notice->time_ns,
		     &(struct code_mapping){ mapping->start, mapping->end, mapping->offset,
					     mapping->path, fd, root });
}

// Returns false if the file could not be opened.
static bool take_mapping(struct watch *watch, struct process *process, const struct notice *notice)
{
	const struct mapping *mapping = &notice->mapping;
	AUTO_CLOSE int fd = mapping->inode ? mapping_open(notice->thread, mapping) : -1;
	struct binary *binary = NULL;

	if (watch->unwinder)
		tell_unwinder(watch, notice, fd);
	if (fd < 0)
		return !mapping->inode;
	if (file_choice_accepts(&watch->choice, fd, mapping->path))
		binary = watch->identify(watch->context, fd, notice);
	if (binary && !process && !target_has_processes(watch->target))
		process = find(watch, notice->pid)
				  ?: adopt(watch, notice->pid, pidfd_open(notice->pid, 0));
	if (binary && process)
		add_binary(watch, process, binary, !notice->is_from_scan);
	return true;
}

// Returns -1 with errno set if we may not look.
static int scan(struct watch *watch, struct process *process, pid_t pid)
{
	struct notice notice = { .pid = pid, .time_ns = clock_now_ns(), .is_from_scan = true };
	struct maps maps;
	int status = maps_read(&maps, pid);

	// The maps are only this process's if it outlived the reading.
	if (!status && !(process && process_has_exited(process->pidfd))) {
		notice.thread = maps.thread;
		vec_each(mapping, &maps.mappings) {
			notice.mapping = *mapping;
			if (mapping->is_executable &&
			    (mapping->inode || strcmp(mapping->path, "[vdso]") == 0))
				take_mapping(watch, process, &notice);
		}
		if (process && maps.thread && maps.thread != pid) {
			process->leader_is_gone = true;
			mark_changed(watch, process);
		}
	}
	maps_free(&maps);
	return status;
}

// Adopts and scans those of the list that are new, and frees it.
static void adopt_all(struct watch *watch, pid_list *pids)
{
	vec_each(pid, pids) {
		int pidfd = find(watch, *pid) || *pid == getpid() ? -1 : pidfd_open(*pid, 0);
		struct process *process;

		// A zombie would be found again after each look at its exit.
		if (pidfd < 0 || process_has_exited(pidfd)) {
			close_pointee(&pidfd);
			continue;
		}
		process = adopt(watch, *pid, pidfd);
		set_member(watch, *pid, true);
		if (scan(watch, process, *pid))
			process_refuse(*pid);
	}
	vec_free(pids);
}

// A process that forks before its bit is set has a child without one, so this goes on until a
// round finds no such child.
static void adopt_descendants(struct watch *watch)
{
	for (bool missed = true; missed;) {
		pid_list pids = { 0 };

		for (struct process *process = watch->processes; process;
		     process = process->hh.next)
			vec_push(&pids, process->pid);
		procfs_add_descendants(&pids);
		missed = false;
		vec_each(pid, &pids) {
			missed |= !is_member(watch, *pid);
			set_member(watch, *pid, true);
		}
		adopt_all(watch, &pids);
	}
}

// A service's restart removes its cgroup and makes another of the same name.
static void find_cgroup(struct watch *watch)
{
	struct stat status;
	int fd;

	if (stat(watch->target->cgroup, &status) || status.st_ino == *watch->cgroup_id ||
	    (fd = cgroup_open(watch->target->cgroup)) < 0)
		return;
	if (*watch->cgroup_id)
		diag_note("%s was made anew, and is traced from now on", watch->target->cgroup);
	close(watch->cgroup_fd);
	watch->cgroup_fd = fd;
	*watch->cgroup_id = status.st_ino;
}

// Finds the processes in scope without the help of notices.
static void take_census(struct watch *watch)
{
	pid_list all = { 0 }, pids = { 0 };

	if (watch->target->cgroup) {
		find_cgroup(watch);
		cgroup_processes(watch->cgroup_fd, &pids);
		watch->next_census_ns = clock_now_ns() + CENSUS_NS;
	} else if (follows_forks(watch) || !target_has_processes(watch->target)) {
		procfs_processes(&all);
	}
	vec_each(pid, &all) {
		if (!target_has_processes(watch->target))
			scan(watch, NULL, *pid);
		else if (is_member(watch, *pid))
			vec_push(&pids, *pid);
	}
	vec_free(&all);
	adopt_all(watch, &pids);
}

static void take_fork(struct watch *watch, struct process *parent, const struct notice *notice)
{
	struct process *child = find(watch, notice->pid);

	if (child && process_has_exited(child->pidfd)) { // its pid is being reused
		mark_exited(watch, child);
		child = NULL;
	}
	if (parent) {
		parent->has_forked = watch->has_seen_children = true;
		mark_changed(watch, parent);
	}
	if (watch->target->pids.count && !watch->target->follows)
		return;
	if (watch->unwinder &&
	    (parent || is_member(watch, notice->parent) || !target_has_processes(watch->target)))
		unwinder_fork(watch->unwinder, notice->parent, notice->pid, notice->time_ns);
	if (child || !(parent || is_member(watch, notice->parent)))
		return;
	child = adopt(watch, notice->pid, pidfd_open(notice->pid, 0));
	if (child && !parent) // which is gone already, as in a daemon's double fork
		scan(watch, child, child->pid);
	for (size_t i = 0; child && parent && i < parent->binaries.count; i++)
		add_binary(watch, child, parent->binaries.items[i], false);
}

static void take_notice(struct watch *watch, const struct notice *notice)
{
	struct process *process =
		find(watch, notice->kind == NOTICE_FORKED ? notice->parent : notice->pid);
	// One that has gone already still tells which files the next one will use.
	bool is_ours = process || (follows_forks(watch) && is_member(watch, notice->pid)) ||
		       !target_has_processes(watch->target);

	if (notice->kind == NOTICE_FORKED) {
		take_fork(watch, process, notice);
	} else if (notice->kind == NOTICE_MAPPED && is_ours) {
		if (!take_mapping(watch, process, notice) && process)
			scan(watch, process, process->pid);
	} else if (notice->kind == NOTICE_EXECED && is_ours) {
		if (watch->unwinder)
			unwinder_exec(watch->unwinder, notice->pid, notice->time_ns);
		if (!process)
			return;
		process->has_execed = true;
		process->has_new_leader |= process->leader_is_gone;
		process->leader_is_gone = false;
		mark_changed(watch, process);
	} else if (notice->kind == NOTICE_LEADER_EXITED && process) {
		process->leader_is_gone = true;
		mark_changed(watch, process);
	} else if (notice->kind == NOTICE_LEADER_EXITED && watch->unwinder &&
		   !process_live_thread(notice->pid)) {
		unwinder_exit(watch->unwinder, notice->pid, clock_now_ns());
	}
}

static void recover_from_loss(struct watch *watch)
{
	take_census(watch);
	for (struct process *process = watch->processes; process; process = process->hh.next)
		scan(watch, process, process->pid);
}

static void take_notices(struct watch *watch)
{
	const notice_list *notices = sideband_read(watch->sideband);
	uint64_t now = clock_now_ns();
	bool has_lost = false;

	if (watch->target->cgroup && (notices->count || now >= watch->next_census_ns))
		take_census(watch);
	vec_each(notice, notices) {
		has_lost |= notice->kind == NOTICE_LOST;
		if (notice->pid > 0) // 0 is a process outside our pid namespace
			take_notice(watch, notice);
	}
	if (has_lost)
		recover_from_loss(watch);
	if (notices->count)
		watch->last_notice_ns = now;
	watch->muted_until_ns =
		now > watch->last_news_ns + QUIET_NS && now < watch->last_notice_ns + QUIET_NS
			? now + MUTE_NS
			: 0;
}

void watch_update(struct watch *watch)
{
	struct epoll_event exits[64];
	int count;

	// Exits are read first and acted on last, so that all a process did is known by then.
	do {
		count = epoll_wait(watch->exits_fd, exits, LENGTH(exits), 0);
		take_notices(watch);
		for (int i = 0; i < count; i++) {
			struct process *process = exits[i].data.ptr;

			if (process->has_exited)
				continue;
			mark_exited(watch, process);
			if (watch->unwinder)
				unwinder_exit(watch->unwinder, process->pid, clock_now_ns());
		}
	} while (count == LENGTH(exits));
	if (!watch->processes && watch->target->follows)
		take_census(watch);
}

int watch_start(struct watch *watch, pid_t launched)
{
	const struct target *target = watch->target;

	watch->choice = file_choice_for(target_has_processes(target) ? target->file : NULL);
	watch->exits_fd = epoll_create1(EPOLL_CLOEXEC);
	if ((target->cgroup && (watch->cgroup_fd = cgroup_open(target->cgroup)) < 0) ||
	    !(watch->sideband = sideband_open()))
		return -1;
	if (launched) {
		set_member(watch, launched, true);
		return adopt(watch, launched, process_open(launched)) ? 0 : -1;
	}
	vec_each(pid, &target->pids) {
		struct process *process =
			find(watch, *pid) ?: adopt(watch, *pid, process_open(*pid));

		if (!process)
			return -1;
		set_member(watch, *pid, true);
		if (scan(watch, process, *pid))
			return process_refuse(*pid);
	}
	if (target->follows)
		adopt_descendants(watch);
	else
		take_census(watch);
	if (!target->follows)
		watch->last_news_ns = 0;
	return 0;
}

static void free_process(struct process *process)
{
	vec_free(&process->binaries);
	free(process);
}

void watch_settle(struct watch *watch)
{
	vec_each(changed, &watch->changed) {
		struct process *process = *changed;

		process->is_changed = process->has_forked = process->has_execed =
			process->has_new_leader = false;
		process->remapped = NULL;
		if (process->has_exited)
			free_process(process);
	}
	watch->changed.count = 0;
}

uint64_t watch_wait_for(const struct watch *watch, int fds[2])
{
	fds[0] = watch->exits_fd;
	fds[1] = watch->muted_until_ns ? -1 : sideband_fd(watch->sideband);
	return watch->muted_until_ns ?: watch->target->cgroup ? watch->next_census_ns : NEVER;
}

void watch_free(struct watch *watch)
{
	while (watch->processes)
		mark_exited(watch, watch->processes);
	watch_settle(watch);
	vec_free(&watch->changed);
	sideband_close(watch->sideband);
	if (watch->exits_fd > 0)
		close(watch->exits_fd);
	if (watch->cgroup_fd > 0)
		close(watch->cgroup_fd);
}
