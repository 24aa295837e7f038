#include "source/unused_signatures.h"

#include "query/nearest.h"

#include <string.h>

// Each wanted probe that is kept is compared with every declaration.
enum { WANTED_MAX = 256, COMPARISONS_MAX = 200000, SLIP_DISTANCE_MAX = 2 };

// The wanted probes, which are the same for the whole run.
static VEC(struct pattern) wanted;
static bool has_reported;

static bool mark_declarations(const signature_list *list, const struct usdt_site *site)
{
	const struct signature *declared = NULL;
	bool is_declared = false;

	while ((declared = signature_next(list, site->provider, site->name, declared)))
		is_declared = list->items[declared - list->items].is_in_target = true;
	return is_declared;
}

void unused_signatures_observe(const signature_list *list, const struct usdt_file *file,
			       const struct usdt_site *site)
{
	bool is_declared = mark_declarations(list, site), is_new_provider = true;

	if (has_reported || wanted.count == WANTED_MAX ||
	    wanted.count * list->count > COMPARISONS_MAX)
		return;
	vec_each(probe, &wanted) {
		if (strcmp(probe->provider, site->provider) != 0)
			continue;
		if (!strcmp(probe->name, site->name))
			return;
		is_new_provider = false;
	}
	vec_push(&wanted, (struct pattern){ .provider = xstrdup(site->provider),
					    .name = xstrdup(site->name),
					    .has_signature = is_declared });
	// A declaration of a probe that merely is not traced is no mistake.
	for (size_t i = 0; is_new_provider && i < file->site_count; i++)
		mark_declarations(list, &file->sites[i]);
}

static size_t distance(const struct pattern *probe, const struct signature *declared)
{
	return pattern_distance(probe, declared->probe) +
	       !probe_names_equal(probe->provider, declared->provider);
}

// The declaration in a file that matches nothing, and is nearest to the probe; or NULL.
static const struct signature *nearest_unused(const signature_list *list, const char *file,
					      const struct pattern *probe, size_t *least)
{
	const struct signature *nearest = NULL;

	vec_each(declared, list) {
		size_t own = declared->file == file && !declared->is_in_target
				     ? distance(probe, declared)
				     : SIZE_MAX;

		if (own < *least) {
			*least = own;
			nearest = declared;
		}
	}
	return nearest;
}

static void report_unused_file(const signature_list *list, const char *file)
{
	const struct signature *example = NULL;
	struct nearest nearest = { 0 };
	size_t least = SIZE_MAX;

	vec_each(probe, &wanted)
		example = nearest_unused(list, file, probe, &least) ?: example;
	if (!example) {
		diag_note("%s is not used: it declares no probes", file);
		return;
	}
	vec_each(probe, &wanted)
		nearest_offer(
			&nearest,
			&(struct pattern){ .provider = example->provider, .name = example->probe },
			probe->provider, probe->name);
	diag_note(
		"%s is not used: none of its declarations, such as %s:%s, matches a chosen probe%s",
		file, example->provider, example->probe, nearest_describe(&nearest));
	nearest_free(&nearest);
}

// A file may well declare probes that a build lacks, so only what looks like a slip is reported.
static void report_slips(const signature_list *list, const char *file)
{
	vec_each(probe, &wanted) {
		size_t least = SLIP_DISTANCE_MAX + 1;
		const struct signature *slip =
			probe->has_signature ? NULL : nearest_unused(list, file, probe, &least);

		if (slip)
			diag_note(
				"%s:%u: the declaration of %s:%s matches no probe (nearest: %s:%s)",
				file, slip->line, slip->provider, slip->probe, probe->provider,
				probe->name);
	}
}

static void report_list(const signature_list *list)
{
	vec_each(file, &list->files) {
		bool is_used = false;

		vec_each(declared, list)
			is_used |= declared->file == *file && declared->is_in_target;
		if (is_used)
			report_slips(list, *file);
		else
			report_unused_file(list, *file);
	}
}

void unused_signatures_report(const question_list *questions)
{
	if (has_reported || !wanted.count)
		return;
	has_reported = true;
	vec_each(question, questions) {
		const struct question *first = questions->items;

		while (first->signatures != question->signatures)
			first++;
		if (first == question)
			report_list(question->signatures);
	}
	vec_each(probe, &wanted)
		pattern_free(probe);
	vec_free(&wanted);
}
