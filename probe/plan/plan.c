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

struct pattern_progress {
	size_t most_arguments; // at any site
	char *argument_names;  // of that site, for messages
};

_Static_assert(sizeof(struct plan_header) == sizeof(struct step),
	       "a header takes one step's place");
_Static_assert((int)SCHEMAS_MAX <= SCHEMA_DISPUTE, "a record has 16 bits for its schema");

void plan_init(struct plan *plan, const question_list *questions)
{
	*plan = (struct plan){ .questions = questions,
			       .schemas = xcalloc(SCHEMAS_MAX, sizeof *plan->schemas) };
	for (size_t i = 0; i < questions->count; i++)
		plan->progress[i] =
			xcalloc(questions->items[i].patterns.count, sizeof *plan->progress[i]);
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
	for (size_t i = 0; i < plan->questions->count; i++) {
		for (size_t j = 0; j < plan->questions->items[i].patterns.count; j++)
			free(plan->progress[i][j].argument_names);
		free(plan->progress[i]);
	}
	free(plan->schemas);
	vec_free(&plan->steps);
}

static char *argument_name(const struct site *site, size_t index)
{
	const char *name = site->arguments[index].parameter.name;

	return name ? xstrdup(name) : xasprintf("arg%zu", index);
}

static void note_progress(struct pattern_progress *progress, const struct site *site)
{
	if (progress->argument_names && site->argument_count <= progress->most_arguments)
		return;
	progress->most_arguments = site->argument_count;
	free(progress->argument_names);
	progress->argument_names = xstrdup("");
	for (size_t i = 0; i < site->argument_count; i++) {
		char *name = argument_name(site, i), *so_far = progress->argument_names;

		progress->argument_names = xasprintf("%s%s, ", so_far, name);
		free(so_far);
		free(name);
	}
}

// Returns the site's role in the question.
static int match_patterns(const struct question *question, struct pattern_progress *progress,
			  const struct site *site)
{
	int role = ROLE_HIT;

	for (size_t i = 0; i < question->patterns.count; i++) {
		const struct pattern *pattern = &question->patterns.items[i];

		if (pattern->source != site->source->kind ||
		    !pattern_matches(pattern, site->provider, site->name))
			continue;
		note_progress(&progress[i], site);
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

static int add_pair_key(struct builder *builder, struct node *key)
{
	size_t first_step = builder->steps->count;
	struct field field;

	builder->text_flags = STEP_KEY;
	if (compile_field(builder, key, false, &field))
		return -EUSAGE;
	if (builder->absent)
		return expression_error(
			builder->absent,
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
	const struct site *site = builder->site;
	step_list *steps = builder->steps;

	for (size_t i = 0; i < MIN(site->argument_count, MARKS); i++) {
		size_t first_step = steps->count;
		struct value value =
			builder_operand(builder, &site->arguments[i].operand, REGISTER_FIRST_FREE);

		if (steps->count == first_step)
			builder_add(builder, (struct step){ .op = OP_SUM,
							    .result = REGISTER_FIRST_FREE,
							    .a = value.place,
							    .b = REGISTER_ZERO });
		steps->items[steps->count - 1].flags |= STEP_MARK;
	}
}

static int add_fields(struct builder *builder, const struct question *question,
		      struct schema *schema)
{
	bool may_guess = !question->is_raw && builder->site->source->is_in_process;

	builder->text_flags = question_streams(question) ? 0 : STEP_KEY;
	vec_each(expression, &question->fields)
		if (compile_field(builder, expression->root, may_guess,
				  vec_push(&schema->fields,
					   (struct field){ .name = xstrdup(expression->label) })))
			return -EUSAGE;
	for (size_t i = 0; !question->fields.count && question_streams(question) &&
			   i < builder->site->argument_count;
	     i++) {
		struct field *field = vec_push(
			&schema->fields, (struct field){ .name = argument_name(builder->site, i) });
		size_t first_step = builder->steps->count;

		compile_emit(builder, builder_argument(builder, i, REGISTER_FIRST_FREE), first_step,
			     may_guess, field);
	}
	builder->text_flags = 0;
	return 0;
}

static int add_steps(struct builder *builder, const struct question *question,
		     struct schema *schema, enum span_role role)
{
	struct value value;

	if (question->pair_key.root && add_pair_key(builder, question->pair_key.root))
		return -EUSAGE;
	if (role != ROLE_HIT && !question->pair_key.root)
		add_marks(builder);
	if (role == ROLE_END)
		return 0;
	if (question->filter.root) {
		if (compile_integer(builder, question->filter.root, REGISTER_FIRST_FREE, &value))
			return -EUSAGE;
		builder_add(builder, (struct step){ .op = OP_FILTER, .a = value.place });
	}
	if (add_fields(builder, question, schema))
		return -EUSAGE;
	if (!question->value.root)
		return 0;
	if (compile_integer(builder, question->value.root, REGISTER_RESULT, &value))
		return -EUSAGE;
	if (value.place != REGISTER_RESULT)
		builder_add(builder, (struct step){ .op = OP_SUM,
						    .result = REGISTER_RESULT,
						    .a = value.place,
						    .b = REGISTER_ZERO });
	schema->value_is_signed = value.type.is_signed && !value.type.pointer_depth;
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

static uint32_t layout_of(struct plan *plan, const struct schema *schema)
{
	char kinds[FIELDS_MAX + 1] = "";
	bool shows_probe = false;

	for (size_t i = 0; i < schema->fields.count; i++) {
		kinds[i] = kind_letter(&schema->fields.items[i]);
		shows_probe |= schema->fields.items[i].kind == FIELD_PROBE;
	}
	return number_of(&plan->layouts, xasprintf("%u %s %s", schema->question, kinds,
						   shows_probe ? schema->label : ""));
}

// Sites that read alike share an id, so a library that is loaded again adds none.
static uint32_t id_of(struct plan *plan, const struct schema *schema)
{
	char *description =
		xasprintf("%u %d %zu %zu %s", schema->question, schema->value_is_signed,
			  strlen(schema->provider), strlen(schema->name), schema->label);

	vec_each(field, &schema->fields) {
		char *so_far = description;

		description = xasprintf("%s %c%s", so_far, kind_letter(field), field->name);
		free(so_far);
	}
	return number_of(&plan->schema_ids, description);
}

// All sites of a probe share the guess at an argument. Returns whether there is room for that.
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

static int add_for_question(struct plan *plan, struct site *site, uint8_t index)
{
	const struct question *question = &plan->questions->items[index];
	DIAG_ORIGIN(question->origin);
	int role = site->source->describe(site, question)
			   ?: match_patterns(question, plan->progress[index], site);
	step_list steps = { 0 };
	struct builder builder = { .site = site,
				   .steps = &steps,
				   .constants = &plan->constants,
				   .string_max = question->string_max };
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
	builder.label = schema.label;
	header = add_steps(&builder, question, &schema, role)
			 ?: append_plan(plan, &schema, role, &steps);
	schema_free(&schema);
	vec_free(&steps);
	return header;
}

static void mark_has_next(struct step *place)
{
	struct plan_header header;

	memcpy(&header, place, sizeof header);
	header.has_next = true;
	memcpy(place, &header, sizeof header);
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

static int check_names(const struct pattern_progress *progress, const struct expression *expression)
{
	const struct node *name = expression_missing_name(expression->root);

	if (!name)
		return 0;
	return expression_error(
		name, "no such name here; there are %.300spid, tid, uid, comm, cpu and probe",
		progress->argument_names ?: "");
}

static int check_question(const struct question *question, const struct pattern_progress *progress)
{
	DIAG_ORIGIN(question->origin);

	for (size_t i = 0; i < question->patterns.count; i++) {
		const struct pattern *pattern = &question->patterns.items[i];

		if (pattern->has_signature && progress[i].argument_names &&
		    pattern->signature.count > progress[i].most_arguments)
			return diag_error(
				EUSAGE,
				"'%s' declares %zu arguments, but the probe has %zu; 'usdtprobe list' shows them",
				pattern->text, pattern->signature.count,
				progress[i].most_arguments);
	}
	vec_each(field, &question->fields)
		if (check_names(progress, field))
			return -EUSAGE;
	return check_names(progress, &question->filter) ?: check_names(progress, &question->value) ?: check_names(progress, &question->pair_key);
}

int plan_check(const struct plan *plan)
{
	int error = 0;

	for (size_t i = 0; i < plan->questions->count && !error; i++)
		error = check_question(&plan->questions->items[i], plan->progress[i]);
	return error;
}
