#include "plan/plan.h"

#include "bpf/control.h"
#include "common/hash.h"
#include "plan/compile.h"
#include "plan/describe.h"
#include "plan/stem.h"

#include <stdio.h>

// Numbers the distinct descriptions in the order of their first use.
struct numbered {
	UT_hash_handle hh;
	uint32_t id;
	char description[];
};

_Static_assert(sizeof(struct site_header) == sizeof(struct step),
	       "a header takes one step's place");
_Static_assert((int)SITES_MAX <= SITE_DISPUTE, "a record has 16 bits for its site");

void plan_init(struct plan *plan, const struct query *query)
{
	*plan = (struct plan){ .query = query,
			       .progress = xcalloc(query->patterns.count, sizeof *plan->progress),
			       .sites = xcalloc(SITES_MAX, sizeof *plan->sites) };
}

static void site_free(struct site *site)
{
	vec_each(field, &site->fields)
		free(field->name);
	vec_free(&site->fields);
	free(site->provider);
	free(site->name);
	free(site->label);
}

void plan_free(struct plan *plan)
{
	HASH_FREE_ALL(plan->layouts, free);
	HASH_FREE_ALL(plan->site_ids, free);
	HASH_FREE_ALL(plan->stems, free);
	HASH_FREE_ALL(plan->guesses, free);
	for (size_t i = 0; i < plan->site_count; i++)
		site_free(&plan->sites[i]);
	for (size_t i = 0; i < plan->query->patterns.count; i++)
		free(plan->progress[i].argument_names);
	free(plan->progress);
	free(plan->sites);
	vec_free(&plan->steps);
}

static char *argument_name(const struct source *source, size_t index)
{
	const char *name = source->arguments[index].parameter.name;

	return name ? xstrdup(name) : xasprintf("arg%zu", index);
}

static void note_progress(struct pattern_progress *progress, const struct source *source)
{
	if (progress->argument_names && source->argument_count <= progress->most_arguments)
		return;
	progress->most_arguments = source->argument_count;
	free(progress->argument_names);
	progress->argument_names = xstrdup("");
	for (size_t i = 0; i < source->argument_count; i++) {
		char *name = argument_name(source, i), *so_far = progress->argument_names;

		progress->argument_names = xasprintf("%s%s, ", so_far, name);
		free(so_far);
		free(name);
	}
}

// Returns the site's role, or -1.
static int match_patterns(struct plan *plan, const struct source *source, struct problem *problem)
{
	const struct query *query = plan->query;
	int role = ROLE_HIT;

	for (size_t i = 0; i < query->patterns.count; i++) {
		if (!pattern_names_probe(&query->patterns.items[i], source->provider, source->name,
					 source->is_tracepoint))
			continue;
		note_progress(&plan->progress[i], source);
		if (role == ROLE_START)
			return problem_set(
				problem,
				"%s:%s matches both START and END; name two different probes",
				source->provider, source->name);
		if (query->command == COMMAND_LATENCY)
			role = i ? ROLE_END : ROLE_START;
	}
	return role;
}

static int add_pair_key(struct builder *builder, struct node *key)
{
	size_t first_step = builder->steps->count;
	struct field field;

	builder->text_flags = STEP_KEY;
	if (compile_field(builder, key, false, &field))
		return -1;
	if (builder->absent)
		return expression_blame(
			builder->problem, builder->absent,
			"%.200s has no such argument; START and END must both have the key",
			builder->label);
	builder_add(builder,
		    (struct step){
			    .op = OP_PAIR,
			    .a = builder->steps->count > first_step
					 ? builder->steps->items[builder->steps->count - 1].result
					 : REGISTER_ZERO });
	builder->text_flags = 0;
	return 0;
}

// Without --key, the handler finds out whether a START and its END share one of these.
static void add_marks(struct builder *builder)
{
	const struct source *source = builder->source;
	step_list *steps = builder->steps;

	for (size_t i = 0; i < MIN(source->argument_count, MARKS); i++) {
		size_t first_step = steps->count;
		struct value value = builder_operand(builder, &source->arguments[i].operand,
						     REGISTER_FIRST_FREE);

		if (steps->count == first_step)
			builder_add(builder, (struct step){ .op = OP_SUM,
							    .result = REGISTER_FIRST_FREE,
							    .a = value.place,
							    .b = REGISTER_ZERO });
		steps->items[steps->count - 1].flags |= STEP_MARK;
	}
}

static int add_fields(struct builder *builder, const struct query *query, struct site *site)
{
	bool may_guess = !query->is_raw && !builder->source->is_tracepoint;

	builder->text_flags = query_streams(query) ? 0 : STEP_KEY;
	vec_each(expression, &query->fields)
		if (compile_field(builder, expression->root, may_guess,
				  vec_push(&site->fields,
					   (struct field){ .name = xstrdup(expression->label) })))
			return -1;
	for (size_t i = 0;
	     !query->fields.count && query_streams(query) && i < builder->source->argument_count;
	     i++) {
		struct field *field = vec_push(
			&site->fields, (struct field){ .name = argument_name(builder->source, i) });
		size_t first_step = builder->steps->count;

		compile_emit(builder, builder_argument(builder, i, REGISTER_FIRST_FREE), first_step,
			     may_guess, field);
	}
	builder->text_flags = 0;
	return 0;
}

static int add_steps(struct builder *builder, const struct query *query, struct site *site,
		     enum site_role role)
{
	struct value value;

	if (query->pair_key.root && add_pair_key(builder, query->pair_key.root))
		return -1;
	if (role != ROLE_HIT && !query->pair_key.root)
		add_marks(builder);
	if (role == ROLE_END)
		return 0;
	if (query->filter.root) {
		if (compile_integer(builder, query->filter.root, REGISTER_FIRST_FREE, &value))
			return -1;
		builder_add(builder, (struct step){ .op = OP_FILTER, .a = value.place });
	}
	if (add_fields(builder, query, site))
		return -1;
	if (!query->value.root)
		return 0;
	if (compile_integer(builder, query->value.root, REGISTER_RESULT, &value))
		return -1;
	if (value.place != REGISTER_RESULT)
		builder_add(builder, (struct step){ .op = OP_SUM,
						    .result = REGISTER_RESULT,
						    .a = value.place,
						    .b = REGISTER_ZERO });
	site->result_is_signed = value.type.is_signed && !value.type.pointer_depth;
	return 0;
}

// Frees the description.
static uint32_t number_of(struct numbered **table, char *description)
{
	struct numbered *entry;

	HASH_FIND_STR(*table, description, entry);
	if (!entry) {
		entry = xcalloc(1, sizeof *entry + strlen(description) + 1);
		entry->id = HASH_COUNT(*table);
		memcpy(entry->description, description, strlen(description) + 1);
		HASH_ADD_STR(*table, description, entry);
	}
	free(description);
	return entry->id;
}

static char kind_letter(const struct field *field)
{
	return (char)('A' + 2 * field->kind + field->is_signed);
}

static uint32_t layout_of(struct plan *plan, const struct site *site)
{
	char kinds[FIELDS_MAX + 1] = "";
	bool shows_probe = false;

	for (size_t i = 0; i < site->fields.count; i++) {
		kinds[i] = kind_letter(&site->fields.items[i]);
		shows_probe |= site->fields.items[i].kind == FIELD_PROBE;
	}
	return number_of(&plan->layouts, xasprintf("%s %s", kinds, shows_probe ? site->label : ""));
}

// Sites that read alike share an id, so a library that is loaded again adds none.
static uint32_t id_of(struct plan *plan, const struct site *site)
{
	char *description = xasprintf("%d %zu %zu %s", site->result_is_signed,
				      strlen(site->provider), strlen(site->name), site->label);

	vec_each(field, &site->fields) {
		char *so_far = description;

		description = xasprintf("%s %c%s", so_far, kind_letter(field), field->name);
		free(so_far);
	}
	return number_of(&plan->site_ids, description);
}

// All sites of a probe share the verdict on an argument. Returns whether there is room for that.
static bool number_guesses(struct plan *plan, struct site *site, step_list *steps)
{
	struct step *step = steps->items;

	vec_each(field, &site->fields) {
		uint32_t guess;

		if (field->kind != FIELD_GUESS)
			continue;
		guess = number_of(&plan->guesses, xasprintf("%s %s", site->label, field->name));
		if (guess >= GUESSES_MAX)
			return false;
		while (step->op != OP_GUESS)
			step++;
		field->guess = step++->detail = guess;
	}
	return true;
}

// Takes the site over, and empties it, unless the plan has one like it.
static int append_site(struct plan *plan, struct site *site, enum site_role role, step_list *steps,
		       struct problem *problem)
{
	struct site_header header = { .layout = layout_of(plan, site),
				      .step_count = steps->count,
				      .role = role,
				      .result_is_signed = site->result_is_signed };
	int first_step = (int)plan->steps.count;

	if (steps->count > SITE_STEPS_MAX)
		return problem_set(problem, "too much to do at %.200s; simplify the expressions",
				   site->label);
	if (!number_guesses(plan, site, steps))
		return problem_set(
			problem,
			"more than %d arguments are undeclared; name fewer probes, or add --raw",
			GUESSES_MAX);
	if (role != ROLE_HIT)
		header.stem = site->stem = number_of(
			&plan->stems, stem_of(plan->query->patterns.items, role == ROLE_END,
					      site->provider, site->name));
	header.site = site->id = id_of(plan, site);
	if (site->id >= SITES_MAX)
		return problem_set(problem, "more than %d different probes match; name fewer",
				   SITES_MAX);
	if (site->id == plan->site_count) {
		// The reader's thread looks at the label as soon as it is there.
		__atomic_thread_fence(__ATOMIC_RELEASE);
		plan->sites[plan->site_count++] = *site;
		*site = (struct site){ 0 };
	}
	if (steps->count)
		steps->items[steps->count - 1].flags |= STEP_LAST;
	memcpy(vec_push(&plan->steps, (struct step){ 0 }), &header, sizeof header);
	vec_each(step, steps)
		vec_push(&plan->steps, *step);
	return first_step;
}

int plan_add(struct plan *plan, const struct source *source, struct problem *problem)
{
	int role = match_patterns(plan, source, problem), first_step;
	step_list steps = { 0 };
	struct builder builder = { .source = source,
				   .steps = &steps,
				   .constants = &plan->constants,
				   .string_max = plan->query->string_max,
				   .problem = problem };
	struct site site;

	if (role < 0)
		return -1;
	site = (struct site){ .provider = xstrdup(source->provider),
			      .name = xstrdup(source->name),
			      .label = xasprintf("%s:%s", source->provider, source->name) };
	builder.label = site.label;
	first_step = add_steps(&builder, plan->query, &site, role)
			     ?: append_site(plan, &site, role, &steps, problem);
	site_free(&site);
	vec_free(&steps);
	return first_step;
}

static int check_names(const struct plan *plan, const struct expression *expression,
		       struct problem *problem)
{
	const struct node *name = expression_missing_name(expression->root);

	if (!name)
		return 0;
	return expression_blame(
		problem, name,
		"no such name here; there are %.300spid, tid, uid, comm, cpu and probe",
		plan->progress[0].argument_names ?: "");
}

int plan_check(const struct plan *plan, struct problem *problem)
{
	const struct query *query = plan->query;

	for (size_t i = 0; i < query->patterns.count; i++) {
		const struct pattern *pattern = &query->patterns.items[i];

		if (pattern->has_signature && plan->progress[i].argument_names &&
		    pattern->signature.count > plan->progress[i].most_arguments)
			return problem_set(
				problem,
				"'%s' declares %zu arguments, but the probe has %zu; 'usdtprobe list' shows them",
				pattern->text, pattern->signature.count,
				plan->progress[i].most_arguments);
	}
	vec_each(field, &query->fields)
		if (check_names(plan, field, problem))
			return -1;
	return check_names(plan, &query->filter, problem) ?: check_names(plan, &query->value, problem) ?: check_names(plan, &query->pair_key, problem);
}
