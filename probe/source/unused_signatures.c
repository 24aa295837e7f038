#include "source/unused_signatures.h"

#include "query/nearest.h"

#include <string.h>

// Each wanted probe that is kept is compared with every declaration.
enum { WANTED_MAX = 256, COMPARISONS_MAX = 200000, TYPO_DISTANCE_MAX = 2 };

struct wanted_probe {
	struct pattern names; // only its provider and name
	bool is_declared;     // in any file of a question that wants it
};

// A file is judged by the probes of all the questions that have it, in whichever list.
struct provider_file {
	const signature_list *list; // the first that has it
	const char *path;	    // the list's own copy, to which its declarations point
	bool *is_in_target; // for each declaration of the list: a probe of its name was seen
	const char *origin; // of its question; NULL if several have it
	VEC(struct wanted_probe) wanted;
};

static struct provider_file *find_or_add(struct unused_signatures *unused,
					 const struct question *question, const char *path)
{
	const signature_list *list = question->signatures;
	struct provider_file added = { .list = list, .path = path, .origin = question->origin };

	vec_each(known, &unused->files) {
		if (strcmp((*known)->path, path) != 0)
			continue;
		if ((*known)->origin != question->origin)
			(*known)->origin = NULL;
		return *known;
	}
	added.is_in_target = xcalloc(list->count + 1, sizeof *added.is_in_target);
	return *vec_push(&unused->files, xmemdup(&added, sizeof added));
}

static void mark_declarations(struct provider_file *own, const struct usdt_site *site)
{
	for (const struct signature *declared = NULL;
	     (declared = signature_next(own->list, site->provider, site->name, declared));)
		own->is_in_target[declared - own->list->items] = true;
}

static void observe(struct provider_file *own, const struct usdt_file *file,
		    const struct usdt_site *site, bool is_declared)
{
	bool is_new_provider = true;

	mark_declarations(own, site);
	if (own->wanted.count == WANTED_MAX ||
	    own->wanted.count * own->list->count > COMPARISONS_MAX)
		return;
	vec_each(probe, &own->wanted) {
		if (strcmp(probe->names.provider, site->provider) != 0)
			continue;
		if (!strcmp(probe->names.name, site->name)) {
			probe->is_declared |= is_declared;
			return;
		}
		is_new_provider = false;
	}
	vec_push(&own->wanted, (struct wanted_probe){ .names.provider = xstrdup(site->provider),
						      .names.name = xstrdup(site->name),
						      .is_declared = is_declared });
	// A declaration of a probe that merely is not traced is no mistake.
	for (size_t i = 0; is_new_provider && i < file->site_count; i++)
		mark_declarations(own, &file->sites[i]);
}

void unused_signatures_observe(struct unused_signatures *unused, const struct question *question,
			       const struct usdt_file *file, const struct usdt_site *site)
{
	bool is_declared = signature_next(question->signatures, site->provider, site->name, NULL);

	if (unused->has_reported)
		return;
	vec_each(path, &question->signatures->files)
		observe(find_or_add(unused, question, *path), file, site, is_declared);
}

static bool is_in_target(const struct provider_file *own, const struct signature *declared)
{
	return own->is_in_target[declared - own->list->items];
}

static size_t distance(const struct pattern *probe, const struct signature *declared)
{
	return pattern_distance(probe, declared->probe) +
	       !probe_names_equal(probe->provider, declared->provider);
}

// The file's declaration that matches nothing and is nearest to the probe, if that is nearer than
// `least`; or else NULL.
static const struct signature *nearest_unused(const struct provider_file *own,
					      const struct pattern *probe, size_t *least)
{
	const struct signature *nearest = NULL;

	vec_each(declared, own->list) {
		size_t how_far = declared->file == own->path && !is_in_target(own, declared)
					 ? distance(probe, declared)
					 : SIZE_MAX;

		if (how_far < *least) {
			*least = how_far;
			nearest = declared;
		}
	}
	return nearest;
}

static void report_unused_file(const struct provider_file *own)
{
	const struct signature *example = NULL;
	struct nearest nearest = { 0 };
	size_t least = SIZE_MAX;

	vec_each(probe, &own->wanted)
		example = nearest_unused(own, &probe->names, &least) ?: example;
	if (!example) {
		diag_note("%s is not used: it declares no probes", own->path);
		return;
	}
	vec_each(probe, &own->wanted)
		nearest_offer(
			&nearest,
			&(struct pattern){ .provider = example->provider, .name = example->probe },
			probe->names.provider, probe->names.name);
	diag_note(
		"%s is not used: none of its declarations, such as %s:%s, matches a chosen probe%s",
		own->path, example->provider, example->probe, nearest_describe(&nearest));
	nearest_free(&nearest);
}

// A file may well declare probes that a build lacks, so only what looks like a typo is reported.
static void report_typos(const struct provider_file *own)
{
	vec_each(probe, &own->wanted) {
		size_t least = TYPO_DISTANCE_MAX + 1;
		const struct signature *typo =
			probe->is_declared ? NULL : nearest_unused(own, &probe->names, &least);

		if (typo)
			diag_note(
				"%s:%u: the declaration of %s:%s matches no probe (nearest: %s:%s)",
				own->path, typo->line, typo->provider, typo->probe,
				probe->names.provider, probe->names.name);
	}
}

static void report_file(const struct provider_file *own)
{
	DIAG_ORIGIN(own->origin);
	bool is_used = false;

	vec_each(path, &own->list->files_of_types)
		is_used |= *path == own->path;
	vec_each(declared, own->list)
		is_used |= declared->file == own->path && is_in_target(own, declared);
	if (is_used)
		report_typos(own);
	else
		report_unused_file(own);
}

void unused_signatures_report(struct unused_signatures *unused)
{
	vec_each(own, &unused->files) {
		report_file(*own);
		unused->has_reported = true;
	}
	unused_signatures_free(unused);
}

void unused_signatures_free(struct unused_signatures *unused)
{
	vec_each(own, &unused->files) {
		vec_each(probe, &(*own)->wanted)
			pattern_free(&probe->names);
		vec_free(&(*own)->wanted);
		free((*own)->is_in_target);
		free(*own);
	}
	vec_free(&unused->files);
}
