#include "cli/verdict.h"

#include "cli/losses.h"
#include "query/quirks.h"

static void explain_silence(const struct tracer *tracer)
{
	const struct target *target = &tracer->query->target;
	const char *advice = NULL;

	for (size_t i = 0; i < tracer->plan.site_count && !advice; i++)
		advice = quirk_of(tracer->plan.sites[i].provider, tracer->plan.sites[i].name);
	if (advice)
		diag_note("no hits: %s", advice);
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

	if (!tracer->is_checked && tracer->plan.site_count && plan_check(&tracer->plan, &problem))
		problem_report(&problem);
	if (unmatched >= 0 && !tracer->failure)
		search_explain(&tracer->catalog.search, unmatched);
	else if (!totals_hits(totals) && !tracer->failure)
		explain_silence(tracer);
	losses_report(tracer->query, totals);
	// --wait asks for patience, and gets no failure for it.
	return unmatched >= 0 && !tracer->query->target.waits ? -1 : 0;
}
