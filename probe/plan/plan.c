#include "plan/plan.h"

#include "bpf/control.h"
#include "common/hash.h"
#include "common/sink.h"
#include "plan/capture.h"
#include "plan/check_recorded.h"
#include "plan/compile.h"
#include "plan/compile_call.h"
#include "plan/compile_recorded.h"
#include "plan/duties.h"
#include "plan/features.h"
#include "recording/block.h"
#include "source/recorded_source.h"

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
	plan->planned = xcalloc(questions->count, sizeof *plan->planned);
	for (size_t i = 0; i < questions->count; i++) {
		struct planned_question *planned = &plan->planned[i];

		stages_make(&planned->stages, &questions->items[i]);
		planned->own_features =
			features_of_own_plans(&questions->items[i], &planned->stages);
		coverage_init(&planned->coverage, &questions->items[i]);
	}
}

static void schema_free(struct schema *schema)
{
	vec_each(field, &schema->fields)
		field_free(field);
	vec_free(&schema->fields);
	free(schema->provider);
	free(schema->name);
	free(schema->label);
	free(schema->span);
	free(schema->site);
	free(schema->host);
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
		stages_free(&plan->planned[i].stages);
		coverage_free(&plan->planned[i].coverage);
	}
	free(plan->planned);
	free(plan->schemas);
	vec_free(&plan->steps);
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
	struct sink text;
	char *description;

	sink_open_memory(&text);
	field_describe(&text, field);
	description = xasprintf("%s%s%s", so_far, sink_string(&text), name);
	sink_close(&text);
	free(so_far);
	return description;
}

// Sites whose keys have the same kinds of field share a layout, and so can share rows.
static uint32_t layout_of(struct plan *plan, const struct schema *schema)
{
	char *description = xasprintf("%u", schema->question);

	vec_each(field, &schema->fields)
		description = describe_field(description, field,
					     field->kind == FIELD_PROBE	      ? schema->label
					     : field->kind == FIELD_SPAN_NAME ? schema->span
									      : "");
	return number_of(&plan->layouts, description);
}

// Sites whose records look the same share an id, so a library that is loaded again adds none.
static uint32_t id_of(struct plan *plan, const struct schema *schema)
{
	char *description =
		xasprintf("%u %x %llx %u %u %u %d%d%d %zu %zu %s %s", schema->recording,
			  block_checksum(schema->site, schema->site_size),
			  (unsigned long long)index_hash(schema->site ?: "", schema->site_size),
			  schema->question, schema->signed_values, schema->stem, schema->is_end,
			  schema->has_outer, schema->has_value, strlen(schema->provider),
			  strlen(schema->name), schema->label, schema->span ?: "");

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

// One plan while it is being made.
struct draft {
	struct plan *plan;
	const struct question *question;
	struct planned_question *planned;
	const struct duty *duty;
	uint32_t features;
	struct builder builder;
	struct schema schema;
};

static void mark_last(step_list *steps)
{
	if (steps->count)
		steps->items[steps->count - 1].flags |= STEP_LAST;
}

static bool is_given_register(uint8_t index)
{
	return index < MACHINE_REGISTERS || index == REGISTER_ZERO;
}

static bool is_bare(const struct draft *draft)
{
	vec_each(step, draft->builder.steps)
		if (step->op > OP_LOAD || !(step->flags & STEP_EMIT) ||
		    !is_given_register(step->a) || !is_given_register(step->b))
			return false;
	return draft->schema.has_only_numbers && !(draft->features & (FEATURE_LIMIT | FEATURE_CPU));
}

// Takes the schema over, and empties it, unless the plan has one like it. Returns the index of the
// header.
static int append_plan(struct draft *draft)
{
	struct plan *plan = draft->plan;
	struct schema *schema = &draft->schema;
	step_list *steps = draft->builder.steps;
	struct plan_header header = {
		.layout = layout_of(plan, schema),
		.step_count = steps->count,
		.features = draft->features,
		.question = schema->question,
		.role = draft->question->is_recorded ? ROLE_HIT : draft->duty->pattern->role,
		.part = draft->duty->part,
		.flags = (schema->signed_values & 1 ? PLAN_VALUE_IS_SIGNED : 0) |
			 (draft->duty->is_uncounted ? PLAN_IS_UNCOUNTED : 0) |
			 (draft->duty->nests_in_frame ? PLAN_NESTS_IN_FRAME : 0) |
			 (is_bare(draft) ? PLAN_IS_BARE : 0),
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
	if (draft->duty->stem)
		header.stem = schema->stem =
			number_of(&plan->stems, xasprintf("%u %d %s", schema->question,
							  draft->duty->use, draft->duty->stem));
	header.schema = schema->id = id_of(plan, schema);
	if (schema->id >= SCHEMAS_MAX)
		return diag_error(EUSAGE, "more than %d different probes match; name fewer",
				  SCHEMAS_MAX);
	if (schema->id == plan->schema_count) {
		// The reader's thread looks at the label as soon as it is there.
		__atomic_thread_fence(__ATOMIC_RELEASE);
		plan->schemas[schema->id] = *schema;
		__atomic_store_n(&plan->schema_count, schema->id + 1, __ATOMIC_RELEASE);
		*schema = (struct schema){ 0 };
	}
	mark_last(steps);
	memcpy(vec_push(&plan->steps, (struct step){ 0 }), &header, sizeof header);
	vec_each(step, steps)
		vec_push(&plan->steps, *step);
	return first_step;
}

static void name_fields(struct draft *draft, size_t count)
{
	const expression_list *fields = &draft->question->fields;

	for (size_t i = draft->schema.fields.count; i < count; i++)
		vec_push(&draft->schema.fields,
			 (struct field){
				 .name = fields->count ? xstrdup(fields->items[i].label)
						       : site_argument_name(draft->builder.site, i),
				 .kind = FIELD_ELSEWHERE,
				 .is_after_pairing =
					 fields->count &&
					 draft->planned->stages.of_field[i] == STAGE_SPAN });
}

static void add_stage_steps(struct draft *draft, enum stage stage, const struct typed_stage *typed)
{
	struct builder *builder = &draft->builder;

	name_fields(draft, typed->fields.count);
	if (draft->duty->pattern->role != ROLE_HIT && stage != STAGE_SPAN)
		compile_pairing(builder, typed, draft->features, stage != STAGE_END);
	if (builder->site->replayed && stage <= STAGE_OWN)
		compile_recorded_filter(builder);
	if (stage == STAGE_OWN && draft->question->has_context)
		builder_add(builder, step_on(OP_CONTEXT, REGISTER_FIRST_FREE, REGISTER_ZERO, 0));
	compile_stage(builder, draft->question, typed, &draft->schema);
}

static int add_stage(struct draft *draft, enum stage stage)
{
	const struct pattern *pattern = draft->duty->pattern;
	struct builder *builder = &draft->builder;
	struct typed_stage typed;
	int error = check_stage(
		&typed,
		&(struct check_place){ draft->question, &draft->planned->stages, stage,
				       builder->site, draft->schema.label, draft->duty->span_name,
				       // The END of a span with an inner probe is the START of the
				       // next, and tells nothing of this one.
				       draft->question->shows_end_arguments &&
					       !(draft->features & FEATURE_INNER_PROBE) });

	if (!error) {
		coverage_add_absent(&draft->planned->coverage,
				    pattern - draft->question->patterns.items, stage, builder->site,
				    &typed.absent_names);
		if (draft->question->is_recorded)
			error = capture_compile(builder, draft->question, &typed, &draft->schema);
		else if (!builder->site->replayed ||
			 !(error = check_recorded_texts(builder->site, &typed)))
			add_stage_steps(draft, stage, &typed);
	}
	typed_stage_free(&typed);
	return error ?: builder->error;
}

// The steps of the last stage follow those of END, and run once that has found its START.
static int add_end_stages(struct draft *draft)
{
	int error = add_stage(draft, STAGE_END);

	draft->schema.is_end = true;
	if (error || !(draft->features & FEATURE_END_SECTION))
		return error;
	if (!draft->builder.steps->count)
		builder_add(&draft->builder, step_copy(REGISTER_FIRST_FREE, REGISTER_ZERO));
	mark_last(draft->builder.steps);
	return add_stage(draft, STAGE_SPAN);
}

static int add_steps(struct draft *draft)
{
	const struct question *question = draft->question;
	enum span_role role = question->is_recorded ? ROLE_HIT : draft->duty->pattern->role;
	struct schema *schema = &draft->schema;

	if (draft->builder.site->function)
		compile_call(&draft->builder, question, draft->duty->pattern);
	else if (draft->duty->pattern->source == SOURCE_FUNCTION)
		compile_recorded_call(&draft->builder, question, draft->duty->pattern);
	if (draft->duty->use == USE_CONTEXT && role == ROLE_START)
		return add_stage(draft, STAGE_OUTER);
	if (draft->duty->use != USE_MEASURED || role > ROLE_END)
		return 0;
	if (role == ROLE_END)
		return add_end_stages(draft);
	if (question->is_recorded)
		schema->thread_size = record_thread_size(question->has_cpu_parts,
							 draft->builder.site->function != NULL);
	schema->has_stack = question->has_stack;
	schema->has_outer = question->has_context;
	schema->has_value = question_has_value(question);
	schema->extra_count = features_extra_count(question);
	return add_stage(draft, STAGE_OWN);
}

// Returns the index of the header.
static int add_plan(struct plan *plan, const struct site *site, uint8_t index,
		    const struct duty *duty)
{
	const struct question *question = &plan->questions->items[index];
	step_list steps = { 0 };
	struct draft draft = {
		.plan = plan,
		.question = question,
		.planned = &plan->planned[index],
		.duty = duty,
		.features = features_at(question, duty->pattern, plan->planned[index].own_features),
		.builder = { .site = site,
			     .steps = &steps,
			     .constants = &plan->constants,
			     .string_max = question->string_max },
		.schema = { .question = index,
			    .provider = xstrdup(site->provider),
			    .name = xstrdup(site->name),
			    .label = xasprintf("%s:%s", site->provider, site->name),
			    .span = duty->span_name ? xstrdup(duty->span_name) : NULL,
			    .has_key = !question_streams(question),
			    .recording = site->replayed ? site->replayed->file_index : 0,
			    .host = site->replayed && site->replayed->host
					    ? xstrdup(site->replayed->host)
					    : NULL,
			    .fields_are_arguments = !question->fields.count },
	};
	int header = add_steps(&draft) ?: append_plan(&draft);

	schema_free(&draft.schema);
	vec_free(&steps);
	return header;
}

static void mark_has_next(struct step *stored)
{
	struct plan_header header;

	memcpy(&header, stored, sizeof header);
	header.flags |= PLAN_HAS_NEXT;
	memcpy(stored, &header, sizeof header);
}

// `previous` is the header of the site's last plan so far, or -1.
static int add_for_question(struct plan *plan, struct site *site, uint8_t index, int *previous)
{
	const struct question *question = &plan->questions->items[index];
	DIAG_ORIGIN(question->origin);
	duty_list duties = { 0 };
	int error = site->source->describe(site, question) ?: duties_find(&duties, question, site);

	for (size_t i = 0; i < question->patterns.count && !error; i++)
		if (question->patterns.items[i].source == site->source->kind &&
		    pattern_matches(&question->patterns.items[i], site->provider, site->name))
			coverage_add_site(&plan->planned[index].coverage, i, site);
	for (size_t i = 0; i < duties.count && !error; i++) {
		int header = add_plan(plan, site, index, &duties.items[i]);

		if (!(error = MIN(header, 0)) && *previous >= 0)
			mark_has_next(&plan->steps.items[*previous]);
		*previous = header;
	}
	duties_free(&duties);
	return error;
}

int plan_add(struct plan *plan, struct site *site)
{
	int first = (int)plan->steps.count, previous = -1, error = 0;

	for (size_t i = 0; i < plan->questions->count && !error; i++)
		if (question_pattern_for(&plan->questions->items[i], site->source->kind,
					 site->provider, site->name))
			error = add_for_question(plan, site, i, &previous);
	return error ?: first;
}

int plan_check(const struct plan *plan)
{
	int error = 0;

	for (size_t i = 0; i < plan->questions->count && !error; i++)
		error = coverage_check(&plan->planned[i].coverage);
	return error;
}
