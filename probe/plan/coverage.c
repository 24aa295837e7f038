#include "plan/coverage.h"

#include "common/sink.h"
#include "source/site_scope.h"

// Of the sites that a pattern matches, the one with the most arguments.
struct widest_site {
	size_t argument_count;
	char *argument_names; // like "id, text, "; NULL until there is a site
};

void coverage_init(struct coverage *coverage, const struct question *question)
{
	*coverage = (struct coverage){ .question = question,
				       .widest = xcalloc(question->patterns.count,
							 sizeof *coverage->widest) };
}

void coverage_free(struct coverage *coverage)
{
	for (size_t i = 0; i < coverage->question->patterns.count; i++)
		free(coverage->widest[i].argument_names);
	free(coverage->widest);
	for (int stage = 0; stage < STAGE_COUNT; stage++) {
		vec_free(&coverage->stages[stage].missing_names);
		free(coverage->stages[stage].hint);
	}
}

void coverage_add_site(struct coverage *coverage, size_t pattern_index, const struct site *site)
{
	struct widest_site *widest = &coverage->widest[pattern_index];

	if (widest->argument_names && site->argument_count <= widest->argument_count)
		return;
	widest->argument_count = site->argument_count;
	free(widest->argument_names);
	widest->argument_names = xstrdup("");
	for (size_t i = 0; i < site->argument_count; i++) {
		char *name = site_argument_name(site, i), *so_far = widest->argument_names;

		widest->argument_names = xasprintf("%s%s, ", so_far, name);
		free(so_far);
		free(name);
	}
}

// The checker always meets the names in the same order, so the search goes on from the last match.
static void keep_common(node_list *kept, const node_list *others)
{
	size_t count = 0, start = 0;

	vec_each(name, kept)
		for (size_t i = start; i < others->count; i++)
			if (others->items[i] == *name) {
				kept->items[count++] = *name;
				start = i + 1;
				break;
			}
	kept->count = count;
}

static void add_local(void *context, const char *name)
{
	struct sink *names = context;

	sink_printf(names, "%s%s", names->cursor > names->start ? ", " : "the local variables are ",
		    name);
}

static char *hint_at(const struct site *site)
{
	const char *why = site->scope->why_no_debug_data(site);
	struct sink names;
	char *hint;

	if (why)
		return xstrdup(why);
	sink_open_memory(&names);
	site->scope->each_local(site, add_local, &names);
	hint = names.cursor > names.start ? xstrdup(sink_string(&names)) : NULL;
	sink_close(&names);
	return hint;
}

void coverage_add_absent(struct coverage *coverage, size_t pattern_index, enum stage stage,
			 const struct site *site, const node_list *absent_names)
{
	struct stage_coverage *own = &coverage->stages[stage];

	if (own->example) {
		keep_common(&own->missing_names, absent_names);
		return;
	}
	own->example = &coverage->widest[pattern_index];
	vec_each(name, absent_names)
		vec_push(&own->missing_names, *name);
	if (absent_names->count && site->scope)
		own->hint = hint_at(site);
}

int coverage_check(const struct coverage *coverage)
{
	const struct question *question = coverage->question;
	DIAG_ORIGIN(question->origin);

	for (size_t i = 0; i < question->patterns.count; i++) {
		const struct pattern *pattern = &question->patterns.items[i];
		const struct widest_site *widest = &coverage->widest[i];

		if (pattern->has_signature && widest->argument_names &&
		    pattern->signature.count > widest->argument_count)
			return diag_error(
				EUSAGE,
				"'%s' declares %zu arguments, but the probe has %zu; 'usdtprobe list' shows them",
				pattern->text, pattern->signature.count, widest->argument_count);
	}
	for (const struct stage_coverage *stage = coverage->stages;
	     stage < coverage->stages + STAGE_COUNT; stage++)
		if (stage->missing_names.count)
			return check_refuse_name(stage->missing_names.items[0],
						 stage->example->argument_names, stage->hint);
	return 0;
}
