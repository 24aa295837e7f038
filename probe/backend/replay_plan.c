#include "backend/replay_plan.h"

#include "source/recorded_source.h"

#include <sys/utsname.h>

static const char *name_of(const struct recordings *recordings)
{
	return recordings->files.count > 1 ? "these recordings" : recordings->files.items[0]->path;
}

static int check_needs(const struct question *question, const struct recording *file)
{
	DIAG_ORIGIN(question->origin);

	if (question->has_sleeps && !file->contents.has_sleeps)
		return diag_error(EUSAGE,
				  "%s has no stacks of sleeps; record with --breakdown cpu --stack",
				  file->path);
	if (question->has_stack && !file->contents.has_stacks)
		return diag_error(EUSAGE, "%s has no stacks; record with --stack", file->path);
	if (question->has_lines && !file->contents.has_lines)
		return diag_error(EUSAGE, "the stacks of %s have no lines; record with --lines",
				  file->path);
	if (question->has_cpu_parts && !file->contents.has_cpu_times)
		return diag_error(
			EUSAGE,
			"%s does not say when threads were off the CPU; record with --breakdown cpu",
			file->path);
	return 0;
}

// Returns where its plans start.
static int add_site(struct plan *plan, struct search *search, const struct recordings *recordings,
		    size_t file_index, const struct recorded_site *recorded)
{
	const struct recording *file = recordings->files.items[file_index];
	struct replayed_site replayed;
	struct utsname system;
	int result = 0;

	vec_each(question, plan->questions)
		if (!result && question_pattern_for(question, recorded->source, recorded->provider,
						    recorded->name))
			result = check_needs(question, file);
	if (result)
		return result;
	replayed_site_init(&replayed, recorded, search);
	replayed.file_index = file_index;
	replayed.is_foreign =
		uname(&system) || strcmp(system.machine, file->contents.machine ?: "") != 0;
	replayed.host = recordings->files.count > 1 ? file->contents.host : NULL;
	result = plan_add(plan, &replayed.site);
	replayed_site_free(&replayed);
	if (result >= 0 && plan->steps.count > STEPS_MAX)
		return diag_error(EUSAGE, "too much to do at the probes of %s; name fewer",
				  name_of(recordings));
	return result;
}

static int add_file(struct plan *plan, struct search *search, const struct recordings *recordings,
		    size_t file_index, int *first_plans)
{
	const struct recording *file = recordings->files.items[file_index];

	for (size_t i = 0; i < file->contents.sites.count; i++) {
		const struct recorded_site *site = file->contents.sites.items[i];

		first_plans[i] = -1;
		if (site->source != SOURCE_KINDS &&
		    search_offer(search, site->source, site->provider, site->name) &&
		    (first_plans[i] = add_site(plan, search, recordings, file_index, site)) < 0)
			return first_plans[i];
		// The entry of an inlined function has no part in the span of that name.
		if (first_plans[i] == (int)plan->steps.count)
			first_plans[i] = -1;
	}
	return 0;
}

int replay_require_matches(struct search *search, const struct recordings *recordings)
{
	struct sought *unmatched = NULL;

	for (enum source_kind source = 0; source < SOURCE_KINDS && !unmatched; source++)
		unmatched = search_unmatched(search, source);
	if (!unmatched)
		return 0;

	DIAG_ORIGIN(unmatched->question->origin);
	return diag_error(
		ENOENT, "no such %s: '%s' in %s%s; 'usdtprobe list -r' shows what was recorded",
		unmatched->pattern->matches_stem ? "span" : "probe", unmatched->pattern->text,
		name_of(recordings), nearest_describe(&unmatched->nearest));
}

static bool has_matched_start(const struct search *search, const struct sought *sought)
{
	vec_each(other, &search->patterns)
		if (other->question == sought->question && other->pattern->role == ROLE_START &&
		    other->pattern->declaration == sought->pattern->declaration &&
		    other->nearest.has_match)
			return true;
	return false;
}

// A declared span may have a third probe, which a recording of its START and END lacks.
static int require_third_probes(const struct search *search, const struct recordings *recordings)
{
	vec_each(sought, &search->patterns) {
		const struct pattern *pattern = sought->pattern;
		DIAG_ORIGIN(sought->question->origin);

		if (pattern->role <= ROLE_END || sought->nearest.has_match ||
		    !pattern->declaration || !has_matched_start(search, sought))
			continue;
		if (pattern->role == ROLE_INNER)
			return diag_error(
				ENOENT,
				"the span '%s' needs the probe %s, which is not in %s; record the span by its name",
				pattern->text, pattern->name, name_of(recordings));
		diag_note(
			"the probe %s is not in %s, so a '%s' that fails seems to last until the next; record the span by its name",
			pattern->name, name_of(recordings), pattern->text);
	}
	return 0;
}

static int check_names(const struct plan *plan)
{
	int error = plan_check(plan);

	if (error)
		diag_note("beside the arguments, a recording has only what its --print has named");
	return error;
}

int replay_plan_sites(struct plan *plan, const struct recordings *recordings, bool allows_unmatched,
		      int *const *first_plans)
{
	struct search search;
	int error = 0;

	search_init(&search, NULL, plan->questions);
	for (size_t i = 0; i < recordings->files.count && !error; i++)
		error = add_file(plan, &search, recordings, i, first_plans[i]);
	if (!error && !allows_unmatched)
		error = replay_require_matches(&search, recordings)
				?: require_third_probes(&search, recordings);
	search_free(&search);
	return error ?: check_names(plan);
}
