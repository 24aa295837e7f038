#include "cli/verdict.h"

#include "cli/losses.h"
#include "plan/describe.h"
#include "query/quirks.h"

static const char *advice_for_silence(const struct tracer *tracer)
{
	const pid_list *pids = &tracer->query->target.pids;
	// A launched command has our environment, and its words are among ours.
	pid_t pid = pids->count ? *pids->items : tracer->launch.pid ? getpid() : 0;

	for (size_t i = 0; i < tracer->plan.site_count; i++) {
		const struct quirk *quirk =
			quirk_of(tracer->plan.sites[i].provider, tracer->plan.sites[i].name);

		if (quirk && !quirk_is_switched_on(quirk, pid))
			return quirk->advice;
	}
	return NULL;
}

static void explain_silence(const struct tracer *tracer)
{
	const struct target *target = &tracer->query->target;
	const char *advice = advice_for_silence(tracer);

	if (advice)
		diag_note("no hits: %s", advice);
	if (tracer->watch.gaps.entries.count || tracer->catalog.left_out_count) {
		diag_note("no hits: not every site was live all the time, as said above");
		return;
	}
	if (target->pids.count && !target->follows &&
	    (tracer->watch.has_seen_children || procfs_have_children(&target->pids)))
		diag_note(
			"no hits: the process has children, where the probe may fire; add -F to follow them");
	else if (!advice)
		diag_note(
			"no hits: the probe was armed, but nothing reached it; give the program work that does");
}

int verdict_give(struct tracer *tracer, const struct totals *totals)
{
	int unmatched = search_unmatched(&tracer->catalog.search);
	struct problem problem;

	plan_report_unused_signatures(tracer->query);
	gaps_report(&tracer->watch.gaps);
	if (!tracer->failure && !tracer->is_checked && tracer->plan.site_count &&
	    plan_check(&tracer->plan, &problem))
		problem_report(&problem);
	if (unmatched >= 0 && !tracer->failure)
		search_explain(&tracer->catalog.search, unmatched);
	else if (!totals_hits(totals) && !tracer->failure)
		explain_silence(tracer);
	losses_report(tracer->query, totals);
	if (tracer->watch.has_harmed || tracer->watch.links.has_failed)
		return -1;
	// --wait asks for patience, and gets no failure for it.
	return unmatched >= 0 && !tracer->query->target.waits ? -1 : 0;
}
