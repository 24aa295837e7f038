#include "plan/plan.h"

#include "bpf/control.h"
#include "common/hash.h"
#include "plan/compile.h"
#include "plan/features.h"
#include "plan/stem.h"
#include "source/source.h"

#include <stdio.h>

// Numbers the distinct descriptions in the order of their first use.
struct numbered {
	UT_hash_handle hh;
	uint32_t id;
	char description[];
};

_Static_assert(sizeof(struct plan_header) == sizeof(struct step),
	       "a header is stored among the steps");
_Static_assert((int)SCHEMAS_MAX <= SCHEMA_DISPUTE, "a record has 16 bits for its schema");

void plan_init(struct plan *plan, const question_list *questions)
{
	*plan = (struct plan){ .questions = questions,
			       .schemas = xcalloc(SCHEMAS_MAX, sizeof *plan->schemas) };
	for (size_t i = 0; i < questions->count; i++)
		coverage_init(&plan->coverage[i], &questions->items[i]);
}

static void schema_free(struct schema *schema)
{
	vec_each(field, &schema->fields)
		free(field->name);
	vec_free(&schema->fields);
	free(schema->provider);
	free(schema->name);
	free(schema->label);
}

void plan_free(struct plan *plan)
{
	HASH_FREE_ALL(plan->layouts, free);
	HASH_FREE_ALL(plan->schema_ids, free);
	HASH_FREE_ALL(plan->stems, free);
	HASH_FREE_ALL(plan->guesses, free);
	for (size_t i = 0; i < plan->schema_count; i++)
		schema_free(&plan->schemas[i]);
	for (size_t i = 0; i < plan->questions->count; i++)
		coverage_free(&plan->coverage[i]);
	free(plan->schemas);
	vec_free(&plan->steps);
}

// Returns the site's role in the question.
static int match_patterns(struct coverage *coverage, const struct site *site)
{
	const struct question *question = coverage->question;
	int role = ROLE_HIT;

	for (size_t i = 0; i < question->patterns.count; i++) {
		const struct pattern *pattern = &question->patterns.items[i];

		if (pattern->source != site->source->kind ||
		    !pattern_matches(pattern, site->provider, site->name))
			continue;
		coverage_add_site(coverage, i, site);
		if (role == ROLE_START)
			return diag_error(
				EUSAGE,
				"%s:%s matches both START and END; name two different probes",
				site->provider, site->name);
		if (question->kind == QUESTION_LATENCY)
			role = i ? ROLE_END : ROLE_START;
	}
	return role;
}

// The number of this description in the table, where it is added if it is new. Frees the
// description.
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

// Appends what tells this kind of field from others. Frees the description so far.
static char *describe_field(char *so_far, const struct field *field, const char *name)
{
	char *description = xasprintf("%s %d,%d,%p,%s", so_far, field->kind, field->is_signed,
				      (const void *)field->enumeration, name);

	free(so_far);
	return description;
}

// Sites whose keys have the same kinds of field share a layout, and so can share rows.
static uint32_t layout_of(struct plan *plan, const struct schema *schema)
{
	char *description = xasprintf("%u", schema->question);

	vec_each(field, &schema->fields)
		description = describe_field(description, field,
					     field->kind == FIELD_PROBE ? schema->label : "");
	return number_of(&plan->layouts, description);
}

// Sites whose records look the same share an id, so a library that is loaded again adds none.
static uint32_t id_of(struct plan *plan, const struct schema *schema)
{
	char *description =
		xasprintf("%u %d %zu %zu %s", schema->question, schema->value_is_signed,
			  strlen(schema->provider), strlen(schema->name), schema->label);

	vec_each(field, &schema->fields)
		description = describe_field(description, field, field->name);
	return number_of(&plan->schema_ids, description);
}

// Whether an undeclared argument points to text is guessed once for all sites of its probe. Returns
// whether there is room for these guesses.
static bool number_guesses(struct plan *plan, struct schema *schema, step_list *steps)
{
	struct step *step = steps->items;

	vec_each(field, &schema->fields) {
		uint32_t guess;

		if (field->kind != FIELD_GUESS)
			continue;
		guess = number_of(&plan->guesses, xasprintf("%u %s %s", schema->question,
							    schema->label, field->name));
		if (guess >= GUESSES_MAX)
			return false;
		while (step->op != OP_GUESS)
			step++;
		field->guess = step++->guess = guess;
	}
	return true;
}

static uint32_t number_stem(struct plan *plan, const struct schema *schema, enum span_role role)
{
	char *stem = stem_of(plan->questions->items[schema->question].patterns.items,
			     role == ROLE_END, schema->provider, schema->name);
	uint32_t number = number_of(&plan->stems, xasprintf("%u %s", schema->question, stem));

	free(stem);
	return number;
}

// Takes the schema over, and empties it, unless the plan has one like it. Returns the index of the
// header.
static int append_plan(struct plan *plan, struct schema *schema, enum span_role role,
		       step_list *steps)
{
	struct plan_header header = {
		.layout = layout_of(plan, schema),
		.step_count = steps->count,
		.features = features_of(&plan->questions->items[schema->question]),
		.question = schema->question,
		.role = role,
		.value_is_signed = schema->value_is_signed,
	};
	int first_step = (int)plan->steps.count;

	if (steps->count > PLAN_STEPS_MAX)
		return diag_error(EUSAGE, "too much to do at %.200s; simplify the expressions",
				  schema->label);
	if (!number_guesses(plan, schema, steps))
		return diag_error(
			EUSAGE,
			"more than %d arguments are undeclared; name fewer probes, or add --raw",
			GUESSES_MAX);
	if (role != ROLE_HIT)
		header.stem = schema->stem = number_stem(plan, schema, role);
	header.schema = schema->id = id_of(plan, schema);
	if (schema->id >= SCHEMAS_MAX)
		return diag_error(EUSAGE, "more than %d different probes match; name fewer",
				  SCHEMAS_MAX);
	if (schema->id == plan->schema_count) {
		// The reader's thread looks at the label as soon as it is there.
		__atomic_thread_fence(__ATOMIC_RELEASE);
		plan->schemas[plan->schema_count++] = *schema;
		*schema = (struct schema){ 0 };
	}
	if (steps->count)
		steps->items[steps->count - 1].flags |= STEP_LAST;
	memcpy(vec_push(&plan->steps, (struct step){ 0 }), &header, sizeof header);
	vec_each(step, steps)
		vec_push(&plan->steps, *step);
	return first_step;
}

static void name_fields(struct schema *schema, size_t count, const struct question *question,
			const struct site *site)
{
	for (size_t i = 0; i < count; i++)
		vec_push(&schema->fields,
			 (struct field){ .name = question->fields.count
							 ? xstrdup(question->fields.items[i].label)
							 : site_argument_name(site, i) });
}

// Returns the index of the header.
static int check_and_compile(struct plan *plan, const struct site *site, enum span_role role,
			     struct schema *schema)
{
	const struct question *question = &plan->questions->items[schema->question];
	step_list steps = { 0 };
	struct builder builder = { .site = site,
				   .steps = &steps,
				   .constants = &plan->constants,
				   .string_max = question->string_max };
	struct typed_question typed;
	int result = check_question(&typed, question, site, schema->label, role);

	if (!result) {
		if (role != ROLE_END)
			coverage_add_absent(&plan->coverage[schema->question], &typed.absent_names);
		name_fields(schema, typed.fields.count, question, site);
		result = compile_question(&builder, question, &typed, role, schema)
				 ?: append_plan(plan, schema, role, &steps);
	}
	typed_question_free(&typed);
	vec_free(&steps);
	return result;
}

static int add_for_question(struct plan *plan, struct site *site, uint8_t index)
{
	const struct question *question = &plan->questions->items[index];
	DIAG_ORIGIN(question->origin);
	int role = site->source->describe(site, question)
			   ?: match_patterns(&plan->coverage[index], site);
	struct schema schema;
	int header;

	if (role < 0)
		return role;
	schema = (struct schema){ .question = index,
				  .provider = xstrdup(site->provider),
				  .name = xstrdup(site->name),
				  .label = xasprintf("%s:%s", site->provider, site->name),
				  .has_stack = question->has_stack,
				  .has_value = question_has_value(question),
				  .has_key = !question_streams(question) };
	header = check_and_compile(plan, site, role, &schema);
	schema_free(&schema);
	return header;
}

static void mark_has_next(struct step *stored)
{
	struct plan_header header;

	memcpy(&header, stored, sizeof header);
	header.has_next = true;
	memcpy(stored, &header, sizeof header);
}

int plan_add(struct plan *plan, struct site *site)
{
	int first = (int)plan->steps.count, previous = -1;

	for (size_t i = 0; i < plan->questions->count; i++) {
		int header;

		if (!question_pattern_for(&plan->questions->items[i], site->source->kind,
					  site->provider, site->name))
			continue;
		if ((header = add_for_question(plan, site, i)) < 0)
			return header;
		if (previous >= 0)
			mark_has_next(&plan->steps.items[previous]);
		previous = header;
	}
	return first;
}

int plan_check(const struct plan *plan)
{
	int error = 0;

	for (size_t i = 0; i < plan->questions->count && !error; i++)
		error = coverage_check(&plan->coverage[i]);
	return error;
}
