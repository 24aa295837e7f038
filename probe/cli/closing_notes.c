#include "cli/closing_notes.h"

#include "cli/losses.h"
#include "query/quirks.h"
#include "source/unused_signatures.h"

static const char *advice_for_silence(const struct tracer *tracer)
{
	const pid_list *pids = &tracer->target->pids;
	// A launched command has our environment, and its words are among ours.
	pid_t pid = pids->count ? *pids->items : tracer->launch.pid ? getpid() : 0;

	for (size_t i = 0; i < tracer->plan.schema_count; i++) {
		const struct quirk *quirk =
			quirk_of(tracer->plan.schemas[i].provider, tracer->plan.schemas[i].name);

		if (quirk && !quirk_is_switched_on(quirk, pid))
			return quirk->advice;
	}
	return NULL;
}

static void explain_silence(const struct tracer *tracer)
{
	const struct target *target = tracer->target;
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

bool closing_notes_give(struct tracer *tracer, const struct totals *totals, bool has_failed)
{
	// A file that was never planned may have had it.
	struct sought *unmatched = tracer->catalog.postponed.count
					   ? NULL
					   : search_unmatched_in_files(&tracer->catalog.search);

	unused_signatures_report(&tracer->catalog.search.unused_signatures);
	gaps_report(&tracer->watch.gaps);
	if (!tracer->failure && !tracer->is_checked && tracer->plan.schema_count)
		plan_check(&tracer->plan);
	if (unmatched && !tracer->failure)
		search_explain(&tracer->catalog.search, unmatched);
	else if (!tracer_has_hits(tracer) && !has_failed)
		explain_silence(tracer);
	losses_report(tracer->questions, totals);
	if (tracer->watch.has_harmed || tracer->watch.links.has_failed)
		return false;
	// --wait asks for patience, and gets no failure for it.
	return !unmatched || tracer->target->waits;
}
