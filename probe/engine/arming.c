#include "engine/arming.h"

#include "common/clock.h"

#include <errno.h>

// What links for each process may cost. Closing a multi link visits each process for each site, and
// each link for each of those. Closing a perf event waits for grace periods under a global lock.
enum { MULTI_USERS_MAX = 1024, MULTI_VISITS_MAX = 4000000, PERF_EVENTS_MAX = 64 };

static uint64_t now_ns(const struct arming *arming)
{
	return arming->ops->now_ns(arming->context);
}

struct process *arming_find(const struct arming *arming, pid_t pid)
{
	struct process *process;

	HASH_FIND_INT(arming->processes, &pid, process);
	return process;
}

struct use *arming_find_use(const struct process *process, const struct armed_file *file)
{
	vec_each(use, &process->uses)
		if (use->file == file)
			return use;
	return NULL;
}

static void report_gap(struct arming *arming, const struct process *process, struct use *use)
{
	if (!use->gap.reason)
		return;
	arming->ops->report_gap(arming->context, use->file, process->pid, use->gap.reason,
				use->gap.since_ns, use->gap.until_ns ?: now_ns(arming));
	use->file->has_missed_a_fork |= use->gap.reason == GAP_FORKED;
	use->gap.reason = GAP_NONE;
}

static void open_gap(struct arming *arming, const struct process *process, struct use *use,
		     enum gap_reason reason, uint64_t since_ns)
{
	bool adjoins = use->gap.reason && (!use->gap.until_ns || since_ns <= use->gap.until_ns);
	bool is_news = gap_reason_is_lasting(reason) && !(adjoins && use->gap.reason == reason);

	if (!adjoins)
		report_gap(arming, process, use);
	if (!adjoins || is_news)
		use->gap.reason = reason;
	use->gap.since_ns = adjoins ? MIN(use->gap.since_ns, since_ns) : since_ns;
	use->gap.until_ns = 0;
	if (is_news)
		arming->ops->report_gap(arming->context, use->file, process->pid, reason, since_ns,
					0);
}

static void end_gap_if_live(struct use *use)
{
	if (use->gap.reason && !use->gap.until_ns && use_is_armed(use) && !use->obstacle)
		use->gap.until_ns = use->armed_ns;
}

static void close_links(struct arming *arming, struct armed_file *file, fd_list *links)
{
	if (!links->count)
		return;
	file->closing_count++;
	arming->ops->close(arming->context, file, links);
}

// Every change of a use's state goes through here.
static void move_use(struct arming *arming, struct process *process, struct use *use,
		     enum use_state state, uint64_t armed_ns)
{
	int change = (state == USE_OWN_LINK) - (use->state == USE_OWN_LINK);
	bool was_armed = use_is_armed(use);

	if (change < 0)
		close_links(arming, use->file, &use->links);
	use->state = state;
	use->file->linked_count += change;
	process->linked_count += change;
	if (change && process->linked_count == (change > 0))
		arming->ops->set_linked(arming->context, process->pid, change > 0);
	if (!was_armed)
		use->armed_ns = armed_ns;
	end_gap_if_live(use);
}

static void refuse_use(struct arming *arming, struct process *process, struct use *use, int error)
{
	move_use(arming, process, use, USE_REFUSED, 0);
	open_gap(arming, process, use, error == -ESTALE ? GAP_COPIED_UP : GAP_REFUSED,
		 now_ns(arming));
}

static void link_use(struct arming *arming, struct process *process, struct use *use)
{
	struct armed_file *file = use->file;
	int error = arming->ops->attach(arming->context, file, process->pid, &use->links);

	file->links_made++;
	if (error && error != -ESRCH)
		refuse_use(arming, process, use, error);
	else
		move_use(arming, process, use, USE_OWN_LINK,
			 file->state == FILE_SPLITTING ? file->global_since_ns : now_ns(arming));
}

// Brings a use in line with its file's state.
static void arm_use(struct arming *arming, struct process *process, struct use *use)
{
	switch (use->file->state) {
	case FILE_GLOBAL:
		move_use(arming, process, use, USE_GLOBAL_LINK, use->file->global_since_ns);
		break;
	case FILE_PER_PROCESS:
	case FILE_SPLITTING:
		if (use->state == USE_UNARMED || use->state == USE_GLOBAL_LINK)
			link_use(arming, process, use);
		break;
	case FILE_UNARMED:
	case FILE_RETIRED:
		move_use(arming, process, use, USE_UNARMED, 0);
		break;
	}
}

static void move_file(struct arming *arming, struct armed_file *file, enum file_state state)
{
	file->state = state;
	for (struct process *process = arming->processes; process; process = process->hh.next) {
		struct use *use = arming_find_use(process, file);

		if (use)
			arm_use(arming, process, use);
	}
}

static void begin_generation(struct arming *arming, struct armed_file *file)
{
	file->generation = ++arming->generation;
	if (file->state == FILE_UNARMED || file->is_overlapping)
		return;
	file->is_overlapping = true;
	if (!arming->overlap_count++)
		arming->ops->set_overlap(arming->context, true);
}

static void end_overlap_if_closed(struct arming *arming, struct armed_file *file)
{
	if (!file->is_overlapping || file->closing_count || file->state == FILE_SPLITTING)
		return;
	file->is_overlapping = false;
	if (!--arming->overlap_count)
		arming->ops->set_overlap(arming->context, false);
}

static int link_globally(struct arming *arming, struct armed_file *file)
{
	int error;

	arming_finish_splitting(arming, file);
	begin_generation(arming, file);
	if (!(error = arming->ops->attach(arming->context, file, 0, &file->links))) {
		file->global_since_ns = now_ns(arming);
		move_file(arming, file, FILE_GLOBAL);
	}
	end_overlap_if_closed(arming, file);
	return error;
}

static bool is_too_costly_per_process(const struct arming *arming, const struct armed_file *file)
{
	size_t users = file->user_count, links = file->links_made + users - file->linked_count;

	if (arming->policy.has_multi)
		return users > arming->policy.users_granted &&
		       (users > MULTI_USERS_MAX ||
			users * users * file->site_count > MULTI_VISITS_MAX);
	return users > file->linked_count && users > arming->policy.users_granted && links > 1 &&
	       links * file->site_count > PERF_EVENTS_MAX;
}

bool arming_prefers_global(const struct arming *arming, const struct armed_file *file)
{
	return file->user_count > arming->policy.users_max || file->has_missed_a_fork ||
	       file->links_made + file->user_count - file->linked_count > arming->policy.links_max;
}

static bool is_for_everyone(const struct arming *arming, const struct armed_file *file)
{
	return arming->policy.is_for_everyone && !file->is_on_request;
}

// The kernel finds a process by its first thread, so only a global link serves one without.
static bool must_be_global(const struct arming *arming, const struct armed_file *file)
{
	return is_for_everyone(arming, file) || file->leaderless_count ||
	       is_too_costly_per_process(arming, file);
}

static bool wants_global(const struct arming *arming, struct armed_file *file)
{
	file->is_forced_global = must_be_global(arming, file);
	if (file->is_forced_global || !file->is_exclusive)
		return file->is_forced_global;
	return file->may_have_hidden_users ? file->user_count > arming->policy.users_max
					   : arming_prefers_global(arming, file);
}

static void link_globally_if_wanted(struct arming *arming, struct armed_file *file)
{
	if ((file->state == FILE_PER_PROCESS || file->state == FILE_SPLITTING) &&
	    wants_global(arming, file) && link_globally(arming, file))
		file->is_exclusive = file->is_forced_global = false;
}

static void split_if_wanted(struct arming *arming, struct armed_file *file)
{
	if (file->state != FILE_GLOBAL)
		return;
	file->is_forced_global = must_be_global(arming, file);
	if (file->is_forced_global || file->is_exclusive)
		return;
	begin_generation(arming, file);
	move_file(arming, file, FILE_SPLITTING);
}

void arming_finish_splitting(struct arming *arming, struct armed_file *file)
{
	if (file->state != FILE_SPLITTING)
		return;
	file->state = FILE_PER_PROCESS;
	close_links(arming, file, &file->links);
	end_overlap_if_closed(arming, file);
}

void arming_start_file(struct arming *arming, struct armed_file *file)
{
	int error = 0;

	if (wants_global(arming, file) && !(error = link_globally(arming, file)))
		return;
	if (is_for_everyone(arming, file)) {
		arming->ops->report_gap(arming->context, file, 0,
					error == -ESTALE ? GAP_COPIED_UP : GAP_REFUSED,
					now_ns(arming), 0);
		return;
	}
	begin_generation(arming, file);
	move_file(arming, file, FILE_PER_PROCESS);
}

void arming_set_exclusive(struct arming *arming, struct armed_file *file, bool is_exclusive)
{
	file->is_exclusive = is_exclusive;
	link_globally_if_wanted(arming, file);
	split_if_wanted(arming, file);
}

static void disarm_file(struct arming *arming, struct armed_file *file, enum file_state state)
{
	close_links(arming, file, &file->links);
	move_file(arming, file, state);
	end_overlap_if_closed(arming, file);
}

void arming_suspend_file(struct arming *arming, struct armed_file *file)
{
	for (struct process *process = arming->processes; process; process = process->hh.next) {
		struct use *use = arming_find_use(process, file);

		if (use && use->is_mapped)
			open_gap(arming, process, use, GAP_REWRITTEN, now_ns(arming));
	}
	disarm_file(arming, file, FILE_UNARMED);
}

static void remove_use(struct arming *arming, struct process *process, struct use *use)
{
	report_gap(arming, process, use);
	move_use(arming, process, use, USE_UNARMED, 0);
	use->file->user_count--;
	use->file->leaderless_count -= process->is_leaderless;
	*use = process->uses.items[--process->uses.count];
}

void arming_retire_file(struct arming *arming, struct armed_file *file)
{
	for (struct process *process = arming->processes; process; process = process->hh.next) {
		struct use *use = arming_find_use(process, file);

		if (use)
			remove_use(arming, process, use);
	}
	disarm_file(arming, file, FILE_RETIRED);
}

void arming_closed(struct arming *arming, struct armed_file *file)
{
	file->closing_count--;
	end_overlap_if_closed(arming, file);
}

struct process *arming_add_process(struct arming *arming, pid_t pid, uint64_t since_ns)
{
	struct process *process = xcalloc(1, sizeof *process);

	process->pid = pid;
	process->since_ns = since_ns;
	HASH_ADD_INT(arming->processes, pid, process);
	return process;
}

static struct use *add_use(struct arming *arming, struct process *process, struct armed_file *file)
{
	struct use *use = arming_find_use(process, file);

	if (!use) {
		use = vec_push(&process->uses, (struct use){ .file = file });
		file->user_count++;
		file->leaderless_count += process->is_leaderless;
		link_globally_if_wanted(arming, file);
		arm_use(arming, process, use);
	}
	use->is_mapped = true;
	return use;
}

static void note_arrival(struct arming *arming, struct process *process, struct use *use,
			 uint64_t time_ns, enum gap_reason reason)
{
	use->checked_ns = MAX(use->checked_ns, time_ns);
	if (!time_ns || (use_is_armed(use) && use->armed_ns <= time_ns && !use->obstacle))
		return;
	open_gap(arming, process, use, reason, time_ns);
	end_gap_if_live(use);
}

void arming_map(struct arming *arming, struct process *process, struct armed_file *file,
		uint64_t time_ns, enum gap_reason reason)
{
	struct use *use = add_use(arming, process, file);

	// Such a file counts as not live until we have looked into the process.
	if (file->needs_look_at_load && time_ns)
		use->obstacle = GAP_LOADED;
	// The global link was there, but the handler did not know the process for a target.
	if (reason == GAP_JOINED && time_ns)
		use->armed_ns = now_ns(arming);
	note_arrival(arming, process, use, time_ns, reason);
}

void arming_fork(struct arming *arming, const struct process *parent, struct process *child,
		 uint64_t time_ns)
{
	vec_each(inherited, &parent->uses)
		if (inherited->is_mapped && !inherited->file->is_on_request)
			note_arrival(arming, child, add_use(arming, child, inherited->file),
				     time_ns, GAP_FORKED);
	arming->ops->set_linked(arming->context, child->pid, child->linked_count);
}

void arming_exec(struct arming *arming, struct process *process, uint64_t time_ns)
{
	// A process that was found in /proc already had the new program then.
	if (time_ns < process->since_ns)
		return;
	process->exec_ns = time_ns;
	vec_each(use, &process->uses) {
		report_gap(arming, process, use);
		use->is_mapped = use->is_seen_live = use->has_copied_code = false;
		use->obstacle = GAP_NONE;
	}
}

static void set_leaderless(struct process *process, bool is_leaderless)
{
	vec_each(use, &process->uses)
		use->file->leaderless_count += is_leaderless - process->is_leaderless;
	process->is_leaderless = is_leaderless;
}

// The old links follow the old thread, and arm nothing in the new program.
void arming_change_leader(struct arming *arming, struct process *process, uint64_t time_ns)
{
	set_leaderless(process, false);
	vec_each(use, &process->uses) {
		if (use->state == USE_OWN_LINK) {
			if (arming->policy.has_multi)
				arming->ops->close_now(arming->context, &use->links);
			move_use(arming, process, use, USE_UNARMED, 0);
			arm_use(arming, process, use);
			if (use->is_mapped)
				note_arrival(arming, process, use, time_ns, GAP_LOADED);
		}
		split_if_wanted(arming, use->file);
	}
}

// A multi link goes on reporting what it has armed, while a perf event falls silent at once.
void arming_lose_leader(struct arming *arming, struct process *process, uint64_t time_ns)
{
	set_leaderless(process, true);
	vec_each(use, &process->uses) {
		bool is_silent = use->state == USE_OWN_LINK && !arming->policy.has_multi;

		if (is_silent)
			move_use(arming, process, use, USE_UNARMED, 0);
		link_globally_if_wanted(arming, use->file);
		split_if_wanted(arming, use->file);
		if (is_silent && use->is_mapped)
			note_arrival(arming, process, use, time_ns, GAP_LEADERLESS);
	}
}

void arming_remove_process(struct arming *arming, struct process *process)
{
	HASH_DEL(arming->processes, process);
	while (process->uses.count) {
		struct armed_file *file = process->uses.items->file;

		remove_use(arming, process, process->uses.items);
		if (process->is_leaderless)
			split_if_wanted(arming, file);
	}
	vec_free(&process->uses);
	free(process);
}

void arming_observe(struct arming *arming, struct process *process, struct use *use,
		    enum gap_reason obstacle)
{
	uint64_t now = now_ns(arming);

	if (use->has_copied_code)
		obstacle = GAP_MOVED;
	if (obstacle)
		open_gap(arming, process, use, obstacle, use->checked_ns);
	else if (use->obstacle)
		use->armed_ns = now;
	use->obstacle = obstacle;
	use->is_seen_live |= !obstacle && use->is_mapped;
	use->checked_ns = now;
	end_gap_if_live(use);
}

void arming_excuse(struct process *process, const struct armed_file *file, uint64_t idle_until_ns)
{
	vec_each(use, &process->uses)
		if ((!file || use->file == file) && use->gap.until_ns &&
		    use->gap.until_ns <= idle_until_ns && use->gap.reason <= GAP_JOINED)
			use->gap.reason = GAP_NONE;
}

void arming_report_gaps(struct arming *arming, uint64_t before_ns)
{
	for (struct process *process = arming->processes; process; process = process->hh.next)
		vec_each(use, &process->uses)
			if (before_ns == NEVER ||
			    (use->gap.until_ns && use->gap.until_ns < before_ns))
				report_gap(arming, process, use);
}
