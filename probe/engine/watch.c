#include "engine/watch.h"

#include "common/clock.h"
#include "common/hook.h"
#include "elf/debuginfod.h"
#include "engine/async_detach.h"
#include "engine/checks.h"
#include "engine/events.h"
#include "engine/members.h"
#include "engine/postponed.h"
#include "engine/users.h"

#include <poll.h>

enum {
	// Each hit runs through the links of all processes that have the file.
	OWN_LINKS_MAX = 64,
	// Each fork under links for each process is held while it gets its own.
	HELD_FORKS_MAX = 8,
	CHECKED_AT_START_MAX = 16,
	CLOSING_BACKLOG_MAX = 256,
	SWEEP_SHARE = 200, // sweeps take at most 1/200 of the time
};

#define SWEEP_PERIOD_NS NS_PER_S
// A gap that has ended is excused if its thread turns out to have been held all along. This is how
// long the thread may take from its side-band record to the hook that asks for the hold.
#define GAP_DOUBT_NS (500 * NS_PER_MS)
#define WAIT_PATIENCE_NS NS_PER_S
#define LINGER_NS (200 * NS_PER_MS)
#define FINISH_NAP_NS (NS_PER_MS / 10)

// A launch keeps to its own tree for as long as it can. Other trees save their forks the wait once
// they have shown that they fork, or at once where perf events would make that slow.
static struct arming_policy policy_for(const struct target *target)
{
	bool is_plain = target->pids.count && !target->follows;
	// A global link would put its breakpoints over the jumps.
	bool shuns_global = target->is_in_process;

	return (struct arming_policy){
		.is_for_everyone = !target_has_processes(target),
		.has_multi = uprobe_has_multi(),
		.users_max = shuns_global ? SIZE_MAX : OWN_LINKS_MAX,
		.links_max = is_plain || target->command || shuns_global ? SIZE_MAX
			     : uprobe_has_multi()			 ? HELD_FORKS_MAX
									 : 0,
		.users_granted = is_plain ? OWN_LINKS_MAX : 0,
	};
}

void watch_init(struct watch *watch, const struct target *target, bool has_files,
		struct engine *engine, struct catalog *catalog)
{
	*watch = (struct watch){
		.target = target,
		.has_files = has_files,
		.engine = engine,
		.catalog = catalog,
		.arming = { .ops = &links_ops, .context = &watch->links },
		.links = { .engine = engine,
			   .catalog = catalog,
			   .gaps = &watch->gaps,
			   .before_link = patches_before_link,
			   .context = watch },
		.rewrites = { catalog, &watch->arming, -1, NEVER },
		.path_watch.fd = -1,
		.cgroup_fd = -1,
	};
	closer_init(&watch->links.closer);
}

int watch_open(struct watch *watch)
{
	watch->arming.policy = policy_for(watch->target);
	watch->read_ns = clock_now_ns();
	watch->sweep_ns = watch->read_ns + SWEEP_PERIOD_NS;
	if (!target_has_processes(watch->target) && !watch->has_files && !watch->unwinder)
		return 0;
	if (!(watch->sideband = sideband_open(watch->unwinder)))
		return -errno;
	return patches_open(watch) ?: return_requests_open(watch) ?: holds_open(&watch->holds,
			  (struct hook_maps){ engine_map_fd(watch->engine, "task_events"),
					      engine_map_fd(watch->engine, "pending_holds"),
					      watch->engine->doorbells,
					      &watch->engine->control->scope })
		       ?: members_start(watch);
}

static void take_closed(void *context, void *file)
{
	arming_closed(context, file);
}

static void collect_closed(struct watch *watch)
{
	closer_collect(&watch->links.closer, take_closed, &watch->arming);
	for (size_t i = watch->catalog->binaries.count; i-- > 0;) {
		struct binary *binary = watch->catalog->binaries.items[i];

		if (binary->armed.state == FILE_RETIRED && !binary->armed.closing_count) {
			rewrites_unwatch(&watch->rewrites, binary);
			patches_forget_file(watch, binary);
			catalog_remove(watch->catalog, binary);
		}
	}
}

// Descriptors and steps come back only once their links are closed.
static void wait_for_room(struct watch *watch)
{
	const struct closer *closer = &watch->links.closer;
	size_t steps = 0, most = MIN(CLOSING_BACKLOG_MAX, sysconf(_SC_OPEN_MAX) / 8);

	vec_each(binary, &watch->catalog->binaries)
		steps += (*binary)->needs_start ? (*binary)->steps.count : 0;
	while (steps && closer->backlog &&
	       (closer->backlog > most || !engine_has_room(watch->engine, steps))) {
		poll(&(struct pollfd){ .fd = closer->fd, .events = POLLIN }, 1, -1);
		collect_closed(watch);
	}
}

static void start_file(struct watch *watch, struct binary *binary)
{
	rewrites_watch(&watch->rewrites, binary);
	binary->needs_start = false;
	patches_start_file(watch, binary);
	checks_start_guardian(binary);
	arming_start_file(&watch->arming, &binary->armed);
	links_publish_files(&watch->links, watch_is_for_everyone(watch));
	if (binary->armed.needs_look_at_load) {
		if (watch_is_for_everyone(watch))
			members_scan_everyone(watch);
		checks_sweep(watch, &binary->armed);
	}
	if (binary->is_successor)
		diag_note("%s was replaced; %s is traced too, from now on", watch->target->file,
			  binary->path);
	binary->is_successor = false;
}

// A look into a process may add a file.
static void start_files(struct watch *watch)
{
	if (watch->is_finishing || watch->catalog->failure)
		return;
	users_evict_if_due(watch);
	wait_for_room(watch);
	users_survey_if_due(watch);
	for (size_t i = 0; i < watch->catalog->binaries.count; i++)
		if (watch->catalog->binaries.items[i]->needs_start)
			start_file(watch, watch->catalog->binaries.items[i]);
}

// A mapping is sure to be armed in time only if its thread was held. Its event may come an update
// after the overflow in which its record was lost.
static pid_t unheld_loader(const struct watch *watch)
{
	vec_each(hold, &watch->taken)
		if (!hold->is_held && hold->event.time_ns < watch->overflow_until_ns &&
		    members_include(watch, (pid_t)hold->event.pid) &&
		    (hold->event.kind == TASK_MAPPING || hold->event.kind == TASK_EXECED))
			return (pid_t)hold->event.pid;
	return 0;
}

// Returns whether there were any.
static bool take_records(struct watch *watch)
{
	uint32_t lost_events = watch->engine->control->scope.lost_events;
	uint64_t since_ns = watch->read_ns;
	bool has_lost_events = lost_events != watch->lost_events;
	const sideband_record_list *records;

	watch->read_ns = clock_now_ns();
	watch->lost_events = lost_events;
	records = sideband_read(watch->sideband);
	members_follow_name(watch, false);
	vec_each(record, records)
		events_take_record(watch, record);
	if (has_lost_events || sideband_has_overflowed(watch->sideband))
		events_recover(watch, since_ns);
	if (sideband_has_overflowed(watch->sideband)) {
		watch->overflow_since_ns = since_ns;
		watch->overflow_until_ns = clock_now_ns();
	}
	if (!watch_is_for_everyone(watch) && watch->has_files &&
	    ((has_lost_events && sideband_has_overflowed(watch->sideband)) || unheld_loader(watch)))
		gaps_add(&watch->gaps, "unknown files", unheld_loader(watch), GAP_UNSEEN,
			 watch->overflow_since_ns, watch->overflow_until_ns);
	return records->count;
}

static bool is_splitting(const struct watch *watch)
{
	vec_each(binary, &watch->catalog->binaries)
		if ((*binary)->armed.state == FILE_SPLITTING)
			return true;
	return false;
}

// A child that was forked before its parent had a link of its own is not held, and has only the
// global link until its record is read. The same goes for its own children.
static void finish_splitting(struct watch *watch)
{
	enum { ROUNDS_MAX = 8 };

	for (int round = 0; round < ROUNDS_MAX && is_splitting(watch) && take_records(watch);
	     round++)
		;
	vec_each(binary, &watch->catalog->binaries)
		arming_finish_splitting(&watch->arming, &(*binary)->armed);
}

static bool is_holding(const struct watch *watch)
{
	const volatile struct scope_control *control = &watch->engine->control->scope;

	return control->pending_count || control->held_count;
}

static uint64_t gap_doubt_ns(const struct watch *watch)
{
	return GAP_DOUBT_NS + (is_holding(watch) ? HOLD_PATIENCE_NS : 0);
}

// The side-band records tell of all that a skipped hook has missed, except for exits.
static void look_for_skips(struct watch *watch)
{
	const struct programs *programs = &watch->engine->programs;
	uint64_t now = clock_now_ns(), hits = hook_skips(programs->on_tracepoint);
	uint64_t hooks =
		programs->sizing->settings.preempts_hooks ? programs_hook_skips(programs) : 0;

	if (hooks != watch->skips.hooks)
		members_drop_exited(watch);
	if (hits != watch->skips.hits)
		gaps_add(&watch->gaps, "tracepoints", 0, GAP_SKIPPED, watch->skips.until_ns, now);
	watch->skips = (struct skips){ hooks, hits, now };
}

static void sweep(struct watch *watch)
{
	uint64_t began = clock_now_ns(), now;

	look_for_skips(watch);
	members_follow_name(watch, true);
	if (watch->target->cgroup)
		members_enumerate(watch, watch->enumerated_ns, GAP_JOINED);
	if (watch_is_for_everyone(watch) && !watch->has_scanned_everyone)
		members_scan_everyone(watch);
	checks_sweep(watch, NULL);
	now = clock_now_ns();
	arming_report_gaps(&watch->arming, now - MIN(now, gap_doubt_ns(watch)));
	watch->sweep_ns = now + MAX(SWEEP_PERIOD_NS, SWEEP_SHARE * (now - began));
}

// So that what keeps a site from firing is said before the run begins.
static void check_first_processes(struct watch *watch)
{
	size_t count = 0;

	for (struct process *process = watch->arming.processes;
	     process && !watch->launched && count++ < CHECKED_AT_START_MAX;
	     process = process->hh.next)
		checks_look_into(watch, process);
}

// Events are taken first and acted on last, so that the records of all that led up to them are
// known.
void watch_update(struct watch *watch, bool had_sigcont)
{
	struct scope_control *control = &watch->engine->control->scope;
	bool is_first = !control->sends_events, is_sweep_due;

	if (!watch->holds)
		return;
	control->sends_events = true;
	debuginfod_let_this_thread_wait(false);
	patches_take_restrictions(watch);
	holds_take(watch->holds, &watch->taken);
	collect_closed(watch);
	take_records(watch);
	vec_each(hold, &watch->taken)
		events_take(watch, hold);
	if (is_first) // an exit until now has had no event
		members_drop_exited(watch);
	if (!watch->is_finishing)
		rewrites_update(&watch->rewrites, had_sigcont);
	if (!watch->arming.processes && watch->target->follows)
		members_enumerate(watch, watch->read_ns, GAP_FORKED);
	postponed_update(watch);
	start_files(watch);
	if (return_requests_take(watch)) {
		start_files(watch);
		return_requests_answer(watch);
	}
	if (is_first)
		check_first_processes(watch);
	checks_run(watch);
	if ((is_sweep_due = clock_now_ns() >= watch->sweep_ns))
		sweep(watch);
	start_files(watch);
	finish_splitting(watch);
	// Where processes are held as they load files, a hold that is on its way is the better
	// moment.
	patches_update(watch, is_first || ((is_sweep_due || !watch_follows_forks(watch)) &&
					   !is_holding(watch)));
	links_publish_files(&watch->links, watch_is_for_everyone(watch));
	debuginfod_let_this_thread_wait(true);
}

static bool runs_rewritten_file(const struct process *process)
{
	if (!process)
		return false;
	vec_each(use, &process->uses)
		if (use->is_mapped && binary_of(use->file)->write_state > WRITE_NONE)
			return true;
	return false;
}

// An outsider that has met a global link's breakpoints waits until that is closed. A program that
// was just overwritten waits until it is armed anew.
static bool must_wait(const struct watch *watch, const struct hold *hold)
{
	pid_t pid = (pid_t)hold->event.pid;

	if (!hold->is_held || hold->event.kind == TASK_TRAPPED || watch->is_finishing ||
	    clock_now_ns() >= hold->event.time_ns + WAIT_PATIENCE_NS)
		return false;
	if (!members_include(watch, pid))
		return watch->arming.overlap_count;
	return hold->event.kind == TASK_EXECED &&
	       runs_rewritten_file(arming_find(&watch->arming, pid));
}

void watch_release(struct watch *watch)
{
	size_t kept = 0;

	vec_each(hold, &watch->taken)
		vec_push(&watch->delayed, *hold);
	watch->taken.count = 0;
	vec_each(hold, &watch->delayed) {
		if (must_wait(watch, hold))
			watch->delayed.items[kept++] = *hold;
		else
			hold_release(hold, events_finish(watch, hold));
	}
	watch->delayed.count = kept;
}

uint64_t watch_wait_for(const struct watch *watch, int fds[WATCH_FDS])
{
	uint64_t deadline = MIN(checks_deadline(watch), watch->sweep_ns);

	fds[0] = watch->holds ? holds_fd(watch->holds) : -1;
	fds[1] = watch->holds ? sideband_fd(watch->sideband) : -1;
	fds[2] = watch->links.closer.backlog ? watch->links.closer.fd : -1;
	fds[3] = watch->is_finishing ? -1 : watch->rewrites.fd;
	fds[4] = watch->path_watch.fd;
	fds[5] = patches_fd(watch);
	fds[6] = return_requests_fd(watch);
	deadline = MIN(deadline, postponed_deadline(watch));
	vec_each(hold, &watch->delayed)
		deadline = MIN(deadline, hold->event.time_ns + WAIT_PATIENCE_NS);
	if (!watch->is_finishing)
		deadline = MIN(deadline, watch->rewrites.deadline_ns);
	if (!watch->holds)
		return NEVER;
	return sideband_has_peeked(watch->sideband) ? 0 : deadline;
}

void watch_account(struct watch *watch, bool has_hits)
{
	watch->gaps.stopped_ns = clock_now_ns();
	watch->is_finishing = true;
	if (!watch->gaps.started_ns)
		return;
	watch_update(watch, false);
	watch_release(watch);
	if (watch->holds && watch_is_for_everyone(watch) && !watch->has_scanned_everyone &&
	    !has_hits)
		members_scan_everyone(watch);
	checks_sweep(watch, NULL);
	look_for_skips(watch);
	postponed_count_gaps(watch);
	arming_report_gaps(&watch->arming, NEVER);
	watch->gaps.is_closed = true;
}

void watch_disarm(struct watch *watch)
{
	fd_list links = { 0 };

	watch->is_finishing = watch->gaps.is_closed = true;
	watch_release(watch);
	patches_remove(watch);
	closer_stop(&watch->links.closer);
	vec_each(binary, &watch->catalog->binaries)
		arming_suspend_file(&watch->arming, &(*binary)->armed);
	closer_take_open(&watch->links.closer, &links);
	async_detach_uprobes(&links);
	vec_each(binary, &watch->catalog->binaries) {
		rewrites_drop_lease(*binary);
		guardian_finish(&(*binary)->guardian);
	}
}

uint64_t watch_linger_until(const struct watch *watch)
{
	uint64_t until = 0;

	vec_each(young, &watch->young) {
		const struct process *process = arming_find(&watch->arming, young->pid);

		if (process && process->uses.count && young->loaded_ns < watch->gaps.stopped_ns)
			until = MAX(until, young->loaded_ns + LINGER_NS);
	}
	return until;
}

// A thread that has trapped since the last update would die if it were let go without its repair.
static void finish_holds(struct watch *watch)
{
	uint64_t deadline = clock_now_ns() + WAIT_PATIENCE_NS;
	struct pollfd events = { .fd = holds_fd(watch->holds), .events = POLLIN };

	watch->engine->control->scope.sends_events = false;
	while (is_holding(watch) && clock_now_ns() < deadline) {
		ppoll(&events, 1, &(struct timespec){ .tv_nsec = FINISH_NAP_NS }, NULL);
		holds_take(watch->holds, &watch->taken);
		watch_release(watch);
	}
}

void watch_close(struct watch *watch, fd_list *slow)
{
	vec_each(young, &watch->young) {
		struct process *process = arming_find(&watch->arming, young->pid);

		if (process)
			checks_look_into(watch, process);
	}
	if (watch->holds) {
		finish_holds(watch);
		holds_close(watch->holds);
		watch->holds = NULL;
	}
	if (watch->rewrites.fd >= 0)
		vec_push(slow, watch->rewrites.fd);
	if (watch->path_watch.fd >= 0)
		vec_push(slow, watch->path_watch.fd);
	watch->rewrites.fd = watch->path_watch.fd = -1;
}

void watch_free(struct watch *watch)
{
	while (watch->arming.processes)
		arming_remove_process(&watch->arming, watch->arming.processes);
	patches_free(watch);
	return_requests_close(watch);
	vec_free(&watch->taken);
	vec_free(&watch->delayed);
	vec_free(&watch->young);
	links_free(&watch->links);
	gaps_free(&watch->gaps);
	path_watch_free(&watch->path_watch);
	sideband_close(watch->sideband);
	close_pointee(&watch->cgroup_fd);
	free(watch->named_path);
}
