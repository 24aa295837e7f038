#include "query/stages.h"

#include <string.h>

#define BIT(stage) (1U << (stage))

struct splitter {
	struct stages *stages;
	const struct question *question;
};

bool node_is_duration(const struct question *question, const struct node *node)
{
	return question->kind == QUESTION_LATENCY && node->kind == NODE_NAME &&
	       node->owner == OWNER_HIT && !strcmp(node->text, "duration");
}

static enum stage stage_of_name(const struct question *question, const struct node *name)
{
	if (node_is_duration(question, name))
		return STAGE_SPAN;
	if (name->owner == OWNER_HIT && !strcmp(name->text, "retval") &&
	    question_measures_calls(question))
		return STAGE_END;
	return name->owner == OWNER_END	    ? STAGE_END
	       : name->owner == OWNER_OUTER ? STAGE_OUTER
					    : STAGE_OWN;
}

// The first name below the node that belongs to one of these stages, or NULL.
static const struct node *find_name(const struct question *question, const struct node *node,
				    unsigned stages)
{
	if (!node || node->kind == NODE_NAME)
		return node && (BIT(stage_of_name(question, node)) & stages) ? node : NULL;
	return find_name(question, node->left, stages) ?: find_name(question, node->right, stages);
}

// A bit for the stage of each name below the node.
static unsigned stages_named(const struct question *question, const struct node *node)
{
	if (!node || node->kind == NODE_NAME)
		return node ? BIT(stage_of_name(question, node)) : 0;
	return stages_named(question, node->left) | stages_named(question, node->right);
}

// The earliest stage that has all of these names' values.
static enum stage stage_for(unsigned named)
{
	if (named == BIT(STAGE_OUTER))
		return STAGE_OUTER;
	if (named == BIT(STAGE_END))
		return STAGE_END;
	return named & (BIT(STAGE_END) | BIT(STAGE_SPAN)) ? STAGE_SPAN : STAGE_OWN;
}

// Finds the parts of the node that must be computed before `stage`, which computes the node.
static int carry_parts(struct splitter *splitter, const struct node *node, enum stage stage)
{
	struct stages *stages = splitter->stages;
	unsigned named = stages_named(splitter->question, node);
	enum stage own = stage_for(named);

	if (!named)
		return 0;
	if (own != stage && node->kind != NODE_CHOICES) {
		uint8_t *count = own == STAGE_END ? &stages->from_end_count : &stages->kept_count;

		if (*count == CARRIED_MAX)
			return expression_error(
				node,
				"more than %d values of one hit are computed with those of another; use fewer",
				CARRIED_MAX);
		vec_push(&stages->carried,
			 (struct carried){ node, own,
					   (own == STAGE_END ? CARRIED_MAX : 0) + (*count)++ });
		stage = own;
	}
	return carry_parts(splitter, node->left, stage)
		       ?: carry_parts(splitter, node->right, stage);
}

static int check_names(const struct splitter *splitter, const struct node *root)
{
	const struct question *question = splitter->question;
	const struct node *name;

	if (question->kind != QUESTION_LATENCY &&
	    (name = find_name(question, root, BIT(STAGE_END))))
		return expression_error(name, "only latency and flow have an END");
	if (!question->has_context && (name = find_name(question, root, BIT(STAGE_OUTER))))
		return expression_error(name, "outer is the span of --during; add that");
	splitter->stages->needs_end |=
		find_name(question, root, BIT(STAGE_END) | BIT(STAGE_SPAN)) != NULL;
	return 0;
}

// Each side of an && filters as early as it can. An END must find its START even if it is filtered,
// so that is left to the last stage.
static int split_filter(struct splitter *splitter, const struct node *node)
{
	unsigned named = stages_named(splitter->question, node);
	enum stage stage = stage_for(named) == STAGE_END ? STAGE_SPAN : stage_for(named);

	if (node->kind == NODE_BINARY && node->op == OP_LAND && (named & (named - 1)))
		return split_filter(splitter, node->left) ?: split_filter(splitter, node->right);
	vec_push(&splitter->stages->filters[stage], node);
	return carry_parts(splitter, node, stage);
}

static int split_value(struct splitter *splitter, const struct node *root)
{
	return check_names(splitter, root) ?: carry_parts(splitter, root, STAGE_OWN);
}

int stages_make(struct stages *stages, const struct question *question)
{
	struct splitter splitter = { stages, question };
	const struct node *filter = question->filter.root;
	const struct node *foreign = find_name(question, question->pair_key.root, ~BIT(STAGE_OWN));
	int error;

	*stages = (struct stages){ 0 };
	if (foreign)
		return expression_error(
			foreign,
			"a key is computed at START and at END, each from its own arguments");
	error = split_value(&splitter, question->value.root) ?: check_names(&splitter, filter);
	if (!error && filter)
		error = split_filter(&splitter, filter);
	vec_each(sum, &question->more_sums)
		error = error ?: split_value(&splitter, sum->root);
	for (size_t i = 0; i < question->fields.count && !error; i++) {
		const struct node *root = question->fields.items[i].root;

		stages->of_field[i] = stage_for(stages_named(question, root));
		error = check_names(&splitter, root)
				?: carry_parts(&splitter, root, stages->of_field[i]);
	}
	return error;
}

void stages_free(struct stages *stages)
{
	for (int stage = 0; stage < STAGE_COUNT; stage++)
		vec_free(&stages->filters[stage]);
	vec_free(&stages->carried);
}

const struct carried *stages_find_carried(const struct stages *stages, const struct node *node)
{
	vec_each(carried, &stages->carried)
		if (carried->node == node)
			return carried;
	return NULL;
}
