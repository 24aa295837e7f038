#include "engine/users.h"

#include "common/clock.h"
#include "engine/members.h"

// Keeping a file armed costs descriptors and steps. Its weight is 1, plus 1 for each
// SITES_IN_A_WEIGHT sites.
enum { SITES_IN_A_WEIGHT = 64, IDLE_WEIGHT_MAX = 64, WEIGHT_SLACK = 8 };
#define SURVEY_PERIOD_MAX_NS (60 * NS_PER_S)
#define EVICTION_PERIOD_NS (10 * NS_PER_S)

static void explain_forced_global(const struct watch *watch, struct binary *binary, pid_t outsider)
{
	if (binary->has_explained_global || watch_is_for_everyone(watch))
		return;
	binary->has_explained_global = true;
	diag_note("%s is armed in process %d too, which is not traced: %s", binary->path, outsider,
		  binary->armed.leaderless_count
			  ? "the kernel cannot arm a process alone once its first thread has exited"
			  : "this kernel would take too long to arm so many processes one by one");
}

void users_lose_exclusive(struct watch *watch, struct binary *binary, pid_t pid)
{
	arming_set_exclusive(&watch->arming, &binary->armed, false);
	if (binary->armed.state == FILE_GLOBAL)
		explain_forced_global(watch, binary, pid);
}

void users_meet_outsider(struct watch *watch, const struct mapping *mapping, pid_t pid)
{
	vec_each(binary, &watch->catalog->binaries)
		if (pid != getpid() && mapping_may_be_of(mapping, &(*binary)->numbers))
			users_lose_exclusive(watch, *binary, pid);
}

static void survey_process(struct watch *watch, pid_t pid)
{
	bool is_member = members_include(watch, pid);
	struct maps maps;
	bool is_hidden = maps_read(&maps, pid);

	vec_each(each, &watch->catalog->binaries) {
		struct binary *binary = *each;
		bool maps_it = maps_may_have(&maps, &binary->numbers);

		binary->is_mapped |= is_member && (maps_it || is_hidden);
		binary->may_have_outsiders |= !is_member && is_hidden;
		if (!is_member && maps_it)
			binary->outsider = pid;
	}
	maps_free(&maps);
}

// From inside a pid namespace, those outside it cannot be seen.
static void survey(struct watch *watch, bool includes_outsiders)
{
	pid_list pids = { 0 };

	vec_each(binary, &watch->catalog->binaries) {
		(*binary)->is_mapped = false;
		(*binary)->may_have_outsiders = watch->engine->sizing.settings.pid_namespace;
		(*binary)->outsider = 0;
	}
	if (includes_outsiders || watch_is_for_everyone(watch))
		procfs_processes(&pids);
	else
		for (struct process *process = watch->arming.processes; process;
		     process = process->hh.next)
			vec_push(&pids, process->pid);
	vec_each(pid, &pids)
		if (*pid != getpid())
			survey_process(watch, *pid);
	vec_free(&pids);
}

void users_survey_again(struct watch *watch)
{
	survey(watch, true);
	vec_each(binary, &watch->catalog->binaries) {
		(*binary)->armed.may_have_hidden_users = (*binary)->may_have_outsiders;
		(*binary)->was_surveyed_while_global = (*binary)->armed.state == FILE_GLOBAL;
		if ((*binary)->outsider)
			users_lose_exclusive(watch, *binary, (*binary)->outsider);
		else
			arming_set_exclusive(&watch->arming, &(*binary)->armed, true);
	}
}

void users_survey_if_due(struct watch *watch)
{
	uint64_t now = clock_now_ns();
	bool is_due = false;

	if (watch_is_for_everyone(watch) || watch->is_finishing)
		return;
	vec_each(each, &watch->catalog->binaries) {
		const struct binary *binary = *each;
		const struct armed_file *file = &binary->armed;

		if (file->state == FILE_GLOBAL)
			is_due |= !file->is_exclusive && !binary->was_surveyed_while_global;
		else if ((binary->needs_start || file->state == FILE_PER_PROCESS) &&
			 !file->is_exclusive && arming_prefers_global(&watch->arming, file))
			is_due |= now >= watch->survey_ns;
	}
	if (!is_due)
		return;
	users_survey_again(watch);
	watch->survey_period_ns =
		MIN(2 * watch->survey_period_ns ?: NS_PER_S, SURVEY_PERIOD_MAX_NS);
	watch->survey_ns = now + watch->survey_period_ns;
}

static size_t weight_of(const struct binary *binary)
{
	return binary->armed.state == FILE_RETIRED ? 0
						   : 1 + binary->uprobes.count / SITES_IN_A_WEIGHT;
}

static bool is_deleted(const struct binary *binary)
{
	struct stat status;

	return !fstat(binary->fd, &status) && !status.st_nlink;
}

static int latest_first(const void *left, const void *right)
{
	const struct binary *a = *(struct binary *const *)left, *b = *(struct binary *const *)right;

	return (a->used_ns < b->used_ns) - (a->used_ns > b->used_ns);
}

// A file that is kept is armed already when it is loaded again.
static void evict(struct watch *watch, uint64_t before_ns)
{
	size_t idle_weight = 0;

	survey(watch, false);
	qsort(watch->catalog->binaries.items, watch->catalog->binaries.count,
	      sizeof(struct binary *), latest_first);
	watch->kept_weight = 0;
	vec_each(each, &watch->catalog->binaries) {
		struct binary *binary = *each;

		if (weight_of(binary) && !binary->is_mapped && !binary->is_pinned &&
		    binary->used_ns < before_ns &&
		    (is_deleted(binary) || (idle_weight += weight_of(binary)) > IDLE_WEIGHT_MAX)) {
			binary->needs_start = false;
			arming_retire_file(&watch->arming, &binary->armed);
		}
		watch->kept_weight += weight_of(binary);
	}
}

void users_evict_if_due(struct watch *watch)
{
	uint64_t now = clock_now_ns();
	bool is_time = now >= watch->eviction_ns, has_deleted = false;
	size_t weight = 0;

	vec_each(binary, &watch->catalog->binaries) {
		weight += weight_of(*binary);
		has_deleted |= is_time && is_deleted(*binary);
	}
	if (is_time)
		watch->eviction_ns = now + EVICTION_PERIOD_NS;
	if (!watch->gaps.started_ns)
		watch->kept_weight = weight;
	else if (has_deleted || weight > watch->kept_weight * 3 / 2 + WEIGHT_SLACK)
		evict(watch, watch->read_ns);
}
