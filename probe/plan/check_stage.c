// Checks the expressions that one stage of a question has at a site.
#include "plan/checker.h"

int checker_note_error(struct checker *checker, int error)
{
	if (error == -EBADMSG || error == -ENODATA || error == -ESTALE || error == -EINPROGRESS)
		checker->debug_data_error = error;
	return error;
}

static int check_pair_key(struct checker *checker, const struct node *key)
{
	struct typed_stage *typed = checker->result;

	if (!(typed->pair_key = check_field(checker, key, false)))
		return -EUSAGE;
	if (typed->absent_names.count)
		return expression_error(
			typed->absent_names.items[0],
			"%.200s has no such argument; START and END must both have the key",
			checker->label);
	return 0;
}

static int add_to(typed_list *list, const struct typed_node *typed)
{
	if (typed)
		vec_push(list, typed);
	return typed ? 0 : -EUSAGE;
}

static int check_carried(struct checker *checker, const struct carried *carried)
{
	const struct typed_node *typed = check_node(checker, carried->node);

	// A string would be taken for its address.
	if (typed && (type_is_text(typed->type) || type_is_c_string(typed->type)))
		return expression_error(carried->node, ONLY_NUMBERS);
	if (typed && typed->type->kind == TYPE_FLOAT)
		return expression_error(
			carried->node,
			"only integers can be computed from two hits, or with duration; cast this to one");
	if (!(typed = as_number(checker, typed)))
		return -EUSAGE;
	vec_push(&checker->result->carried, (struct typed_carried){ typed, carried->index });
	return 0;
}

static int check_fields(struct checker *checker)
{
	const struct check_place *place = checker->place;
	const struct question *question = place->question;
	typed_list *fields = &checker->result->fields;
	bool shows_arguments = (!question->fields.count || question->is_recorded) &&
			       question_streams(question) &&
			       (place->stage == STAGE_OWN ||
				(place->stage == STAGE_END && place->shows_end_arguments));
	int error = 0;

	for (size_t i = 0; shows_arguments && i < checker->site->argument_count && !error; i++)
		error = add_to(fields, check_argument_field(checker, i));
	for (size_t i = 0; i < question->fields.count && !error; i++)
		if (place->stages->of_field[i] == place->stage)
			error = add_to(fields,
				       check_field(checker, question->fields.items[i].root, true));
		else
			vec_push(fields, NULL);
	return error;
}

static int check_values(struct checker *checker, const struct question *question)
{
	typed_list *values = &checker->result->values;
	int error = question->value.root
			    ? add_to(values, check_number(checker, question->value.root))
			    : 0;

	vec_each(sum, &question->more_sums)
		error = error ?: add_to(values, check_number(checker, sum->root));
	return error;
}

int check_stage(struct typed_stage *typed, const struct check_place *place)
{
	const struct question *question = place->question;
	struct checker checker = {
		place->site, place->label, question->string_max, typed, place, 0
	};
	enum stage stage = place->stage;
	int error = 0;

	*typed = (struct typed_stage){ 0 };
	if (question->pair_key.root && (stage == STAGE_OWN || stage == STAGE_END))
		error = check_pair_key(&checker, question->pair_key.root);
	vec_each(filter, &place->stages->filters[stage])
		error = error ?: add_to(&typed->filters, check_truth(&checker, *filter));
	vec_each(carried, &place->stages->carried)
		if (!error && carried->stage == stage)
			error = check_carried(&checker, carried);
	error = error ?: check_fields(&checker);
	if (!error && stage == STAGE_OWN)
		error = check_values(&checker, question);
	return error ? checker.debug_data_error ?: error : 0;
}

void typed_stage_free(struct typed_stage *typed)
{
	vec_each(block, &typed->memory)
		free(*block);
	vec_free(&typed->memory);
	type_pool_free(&typed->types);
	vec_free(&typed->filters);
	vec_free(&typed->carried);
	vec_free(&typed->fields);
	vec_free(&typed->values);
	vec_free(&typed->absent_names);
}
