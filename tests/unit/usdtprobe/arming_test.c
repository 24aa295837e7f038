// The state machine against a make-believe kernel, which knows only which links are open.
#include "engine/arming.h"

#include "common/clock.h"

#include <criterion/criterion.h>
#include <errno.h>

enum { PIDS = 12, FILES = 3, WIDE = 0 };

struct link {
	struct armed_file *file;
	pid_t pid;
	unsigned generation;
	bool is_open;
};

struct closing {
	struct armed_file *file;
	fd_list links;
};

struct reported_gap {
	pid_t pid;
	enum gap_reason reason;
	uint64_t since_ns, until_ns;
};

static struct {
	VEC(struct link) links;
	VEC(struct closing) closings;
	VEC(struct reported_gap) gaps;
	bool is_overlapping, is_linked[PIDS + 1];
	int error; // that attaching gives
	uint64_t now_ns;
} kernel;

static struct arming arming;
static struct armed_file files[FILES], *const file = files;

static int attach(void *context, struct armed_file *attached, pid_t pid, fd_list *links)
{
	(void)context;
	if (kernel.error)
		return kernel.error;
	vec_push(links, (int)kernel.links.count);
	vec_push(&kernel.links, (struct link){ attached, pid, attached->generation, true });
	return 0;
}

static void close_now(void *context, fd_list *links)
{
	(void)context;
	vec_each(link, links) {
		cr_assert(kernel.links.items[*link].is_open);
		kernel.links.items[*link].is_open = false;
	}
	vec_free(links);
}

static void close_later(void *context, struct armed_file *closed, fd_list *links)
{
	(void)context;
	vec_push(&kernel.closings, (struct closing){ closed, *links });
	*links = (fd_list){ 0 };
}

static void set_overlap(void *context, bool is_overlapping)
{
	(void)context;
	kernel.is_overlapping = is_overlapping;
}

static void set_linked(void *context, pid_t pid, bool has_own_links)
{
	(void)context;
	kernel.is_linked[pid] = has_own_links;
}

static void report_gap(void *context, struct armed_file *missed, pid_t pid, enum gap_reason reason,
		       uint64_t since_ns, uint64_t until_ns)
{
	(void)context;
	(void)missed;
	vec_push(&kernel.gaps, (struct reported_gap){ pid, reason, since_ns, until_ns });
}

static uint64_t now_ns(void *context)
{
	(void)context;
	return kernel.now_ns;
}

static const struct arming_ops ops = { attach,	   close_later, close_now, set_overlap,
				       set_linked, report_gap,	now_ns };

static void finish_closing(void)
{
	vec_each(closing, &kernel.closings) {
		close_now(NULL, &closing->links);
		arming_closed(&arming, closing->file);
	}
	kernel.closings.count = 0;
}

static size_t open_links(const struct armed_file *of, pid_t pid)
{
	size_t count = 0;

	vec_each(link, &kernel.links)
		count += link->is_open && link->file == of && link->pid == pid;
	return count;
}

static void set_up(void)
{
	kernel.now_ns = 100;
	arming = (struct arming){
		.ops = &ops, .policy = { .has_multi = true, .users_max = 2, .links_max = SIZE_MAX }
	};
	for (int i = 0; i < FILES; i++)
		files[i] = (struct armed_file){ .site_count = 1 };
}

// Whatever a test has done, nothing stays open once all is retired.
static void tear_down(void)
{
	while (arming.processes)
		arming_remove_process(&arming, arming.processes);
	for (int i = 0; i < FILES; i++)
		arming_retire_file(&arming, &files[i]);
	finish_closing();
	vec_each(link, &kernel.links)
		cr_expect_not(link->is_open);
	cr_expect_not(kernel.is_overlapping);
	vec_free(&kernel.links);
	vec_free(&kernel.closings);
	vec_free(&kernel.gaps);
}

TestSuite(arming, .init = set_up, .fini = tear_down);

static struct process *start_process(pid_t pid, uint64_t loaded_ns)
{
	struct process *process = arming_add_process(&arming, pid, 0);

	arming_map(&arming, process, file, loaded_ns, GAP_LOADED);
	return process;
}

static void expect_gap(pid_t pid, enum gap_reason reason, uint64_t since_ns, uint64_t until_ns)
{
	const struct reported_gap *last;

	arming_report_gaps(&arming, NEVER);
	cr_assert(kernel.gaps.count);
	last = &kernel.gaps.items[kernel.gaps.count - 1];
	cr_expect(last->pid == pid && last->reason == reason && last->since_ns == since_ns &&
			  last->until_ns == until_ns,
		  "%d %d %lu %lu", last->pid, last->reason, last->since_ns, last->until_ns);
	kernel.gaps.count = 0;
}

static void expect_no_gap(void)
{
	arming_report_gaps(&arming, NEVER);
	cr_expect_eq(kernel.gaps.count, 0);
}

Test(arming, a_file_with_outsiders_is_armed_in_each_process_alone)
{
	for (pid_t pid = 1; pid <= 5; pid++)
		start_process(pid, 0);
	cr_expect_eq(kernel.links.count, 0);
	arming_start_file(&arming, file);
	for (pid_t pid = 1; pid <= 5; pid++)
		cr_expect(open_links(file, pid) == 1 && kernel.is_linked[pid]);
	cr_expect_eq(open_links(file, WIDE), 0);
	expect_no_gap();
}

Test(arming, an_exclusive_file_with_many_users_gets_one_link_until_an_outsider_comes)
{
	arming_start_file(&arming, file);
	arming_set_exclusive(&arming, file, true);
	for (pid_t pid = 1; pid <= 3; pid++)
		start_process(pid, 0);
	cr_expect(file->state == FILE_GLOBAL && kernel.is_overlapping && !kernel.is_linked[1]);
	finish_closing();
	cr_expect(!kernel.is_overlapping && !open_links(file, 1) && open_links(file, WIDE) == 1);

	kernel.now_ns = 200;
	arming_set_exclusive(&arming, file, false);
	// This child was forked under the global link, and is heard of only now.
	arming_fork(&arming, arming_find(&arming, 1), arming_add_process(&arming, 4, 150), 150);
	cr_expect(kernel.is_overlapping && open_links(file, WIDE) == 1 && open_links(file, 4) == 1);
	arming_finish_splitting(&arming, file);
	finish_closing();
	cr_expect(!kernel.is_overlapping && !open_links(file, WIDE));
	expect_no_gap();
}

Test(arming, processes_that_cannot_be_seen_keep_a_small_tree_from_going_global)
{
	arming.policy.links_max = 0;
	file->may_have_hidden_users = true;
	start_process(1, 0);
	arming_start_file(&arming, file);
	arming_set_exclusive(&arming, file, true);
	start_process(2, 0);
	cr_expect_eq(file->state, FILE_PER_PROCESS);
	start_process(3, 0);
	cr_expect_eq(file->state, FILE_GLOBAL);
}

Test(arming, perf_events_for_each_process_have_a_budget)
{
	arming.policy.has_multi = false;
	file->site_count = 500;
	start_process(1, 0);
	arming_start_file(&arming, file);
	cr_expect_eq(file->state, FILE_PER_PROCESS);
	start_process(2, 0);
	cr_expect(file->state == FILE_GLOBAL && file->is_forced_global);
	arming_set_exclusive(&arming, file, false);
	cr_expect_eq(file->state, FILE_GLOBAL);
}

Test(arming, a_late_link_is_a_gap_unless_the_process_was_held)
{
	struct process *parent, *child;

	arming_start_file(&arming, file);
	parent = start_process(1, 70);
	expect_gap(1, GAP_LOADED, 70, 100);

	kernel.now_ns = 200;
	arming_fork(&arming, parent, child = arming_add_process(&arming, 2, 190), 190);
	arming_excuse(child, NULL, NEVER);
	expect_no_gap();
	cr_expect_not(file->has_missed_a_fork);

	arming_fork(&arming, parent, arming_add_process(&arming, 3, 195), 195);
	expect_gap(3, GAP_FORKED, 195, 200);
	cr_expect(arming_prefers_global(&arming, file));
}

Test(arming, a_link_that_comes_before_the_first_instruction_is_no_gap)
{
	arming_start_file(&arming, file);
	arming_excuse(start_process(1, 70), NULL, 100);
	expect_no_gap();
	arming_excuse(start_process(2, 70), NULL, 99);
	expect_gap(2, GAP_LOADED, 70, 100);
}

Test(arming, a_file_stays_armed_across_an_exec_but_is_not_handed_down)
{
	struct process *process = start_process(1, 0);

	arming_start_file(&arming, file);
	arming_exec(&arming, process, 110);
	arming_fork(&arming, process, arming_add_process(&arming, 2, 120), 120);
	arming_map(&arming, process, file, 130, GAP_LOADED);
	cr_expect(kernel.links.count == 1 && !kernel.is_linked[2]);
	expect_no_gap();
}

Test(arming, a_load_that_needs_a_look_is_a_gap_until_that)
{
	struct process *process;

	file->needs_look_at_load = true;
	arming_start_file(&arming, file);
	process = start_process(1, 100);
	kernel.now_ns = 140;
	arming_observe(&arming, process, process->uses.items, GAP_NONE);
	expect_gap(1, GAP_LOADED, 100, 140);
}

Test(arming, an_obstacle_is_told_at_once_and_lasts_until_the_exit)
{
	struct process *process = start_process(1, 0);

	arming_start_file(&arming, file);
	arming_observe(&arming, process, process->uses.items, GAP_NONE);
	for (kernel.now_ns = 200; kernel.now_ns < 500; kernel.now_ns += 100)
		arming_observe(&arming, process, process->uses.items, GAP_MOVED);
	cr_expect(kernel.gaps.count == 1 && !kernel.gaps.items->until_ns);
	arming_excuse(process, NULL, NEVER);
	arming_remove_process(&arming, process);
	expect_gap(1, GAP_MOVED, 100, 500);
}

Test(arming, a_refusal_is_a_gap_and_a_process_that_has_gone_is_none)
{
	arming_start_file(&arming, file);
	kernel.error = -ESRCH;
	start_process(1, 0);
	expect_no_gap();
	kernel.error = -EMFILE;
	start_process(2, 0);
	kernel.now_ns = 300;
	expect_gap(2, GAP_REFUSED, 100, 300);
}

Test(arming, a_write_is_a_gap_for_those_who_map_the_file)
{
	start_process(1, 0);
	arming_start_file(&arming, file);
	arming_suspend_file(&arming, file);
	finish_closing();
	cr_expect(!open_links(file, 1) && !file->closing_count);
	kernel.now_ns = 250;
	arming_start_file(&arming, file);
	expect_gap(1, GAP_REWRITTEN, 100, 250);
}

Test(arming, a_process_without_its_first_thread_keeps_the_file_global_while_it_lives)
{
	struct process *process = start_process(1, 0);

	start_process(2, 0);
	arming_start_file(&arming, file);
	arming_lose_leader(&arming, process, 90);
	cr_expect_eq(file->state, FILE_GLOBAL);
	expect_no_gap();
	arming_remove_process(&arming, process);
	cr_expect_eq(file->state, FILE_SPLITTING);
}

Test(arming, perf_events_fall_silent_with_the_first_thread)
{
	struct process *process = start_process(1, 0);

	arming.policy.has_multi = false;
	arming_start_file(&arming, file);
	kernel.now_ns = 200;
	arming_lose_leader(&arming, process, 180);
	expect_gap(1, GAP_LEADERLESS, 180, 200);
}

static void take_random_event(unsigned *seed)
{
	pid_t pid = 1 + rand_r(seed) % PIDS;
	struct process *process = arming_find(&arming, pid), *parent = arming.processes;
	struct armed_file *chosen = &files[rand_r(seed) % FILES];
	int event = rand_r(seed) % 16;

	kernel.now_ns += 10;
	if (!process && parent && event % 2)
		arming_fork(&arming, parent, arming_add_process(&arming, pid, 0), kernel.now_ns);
	else if (!process)
		arming_add_process(&arming, pid, 0);
	else if (event < 4)
		arming_map(&arming, process, chosen, kernel.now_ns - 5, GAP_LOADED);
	else if (event < 6)
		arming_remove_process(&arming, process);
	else if (event == 6)
		arming_exec(&arming, process, kernel.now_ns);
	else if (event == 7)
		(pid % 3 ? arming_change_leader : arming_lose_leader)(&arming, process,
								      kernel.now_ns);
	else if (event < 11)
		arming_set_exclusive(&arming, chosen, event % 2);
	else if (event == 11)
		arming_finish_splitting(&arming, chosen);
	else if (event == 12)
		arming_suspend_file(&arming, chosen);
	else if (chosen->state == FILE_UNARMED && !chosen->closing_count)
		arming_start_file(&arming, chosen);
	else
		finish_closing();
}

static void check_file(const struct armed_file *checked)
{
	size_t users = 0;

	for (struct process *process = arming.processes; process; process = process->hh.next) {
		const struct use *use = arming_find_use(process, checked);
		size_t own = open_links(checked, process->pid), global = open_links(checked, WIDE);

		if (!use)
			continue;
		users++;
		cr_assert(checked->state == FILE_UNARMED || own + global, "a use has no link");
		cr_assert(!own || !global || checked->state == FILE_UNARMED ||
				  kernel.is_overlapping,
			  "a hit would count twice");
		cr_assert(use->state != USE_OWN_LINK || kernel.is_linked[process->pid]);
		cr_assert(!process->is_leaderless || use->state != USE_OWN_LINK);
	}
	cr_assert_eq(checked->user_count, users);
	cr_assert(checked->state != FILE_GLOBAL || checked->is_exclusive ||
		  checked->is_forced_global);
}

Test(arming, any_order_of_events_keeps_each_use_armed_once)
{
	for (unsigned seed = 1, round = 0; round < 4000; round++) {
		arming.policy.has_multi = round < 3000;
		take_random_event(&seed);
		for (int i = 0; i < FILES; i++)
			check_file(&files[i]);
	}
	vec_each(gap, &kernel.gaps)
		cr_assert(!gap->until_ns || gap->since_ns <= gap->until_ns);
}
