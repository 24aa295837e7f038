// Checks what reads, cuts and compares texts.
#include "plan/checker.h"

#include <fnmatch.h>
#include <string.h>

const struct typed_node *as_text(struct checker *checker, const struct typed_node *typed,
				 size_t limit)
{
	uint8_t pointer_size = checker->site->pointer_size;

	if (!(typed = as_value(checker, at_text_class(checker, typed))))
		return NULL;
	if ((typed->kind == TYPED_LITERAL || typed->kind == TYPED_PROBE ||
	     typed->kind == TYPED_SPAN_NAME) &&
	    typed->length > checker->string_max)
		return refuse(typed->source,
			      "longer than the strings that are read; raise --string-max");
	if (type_is_text(typed->type))
		return typed;
	if (typed->is_formatted || typed_has_parts(typed))
		return refuse(
			typed->source,
			"this becomes text only when it is shown; use the value that it is made of");
	if (!(typed = as_scalar(checker, typed)))
		return NULL;
	if (typed->type->kind == TYPE_FLOAT ||
	    (typed->type->kind != TYPE_ABSENT &&
	     type_size(typed->type, pointer_size) < pointer_size))
		return refuse(
			typed->source,
			"a string or a pointer to one is needed here, and in %.200s this is a number",
			checker->label);
	return typed_add(checker, typed->source,
			 (struct typed_node){ .kind = TYPED_C_STRING,
					      .type = &type_string,
					      .left = typed,
					      .length = limit });
}

const struct typed_node *check_shape(struct checker *checker, const struct node *call)
{
	const struct typed_node *text;

	if (call->right)
		return refuse(call->right, "shape() takes only the text of a statement");
	if (!(text = as_text(checker, check_node(checker, call->left), checker->string_max)))
		return NULL;
	if (text->kind == TYPED_SHAPE)
		return refuse(call->left, "this is a shape already");
	if (text->kind == TYPED_CONDITIONAL)
		return refuse(call, "this takes no choice of texts; put it around each of them");
	return typed_add(checker, call,
			 (struct typed_node){ .kind = TYPED_SHAPE,
					      .type = &type_string,
					      .left = text,
					      .length = SIZE_MAX });
}

static const struct typed_node *shape_prefix(struct checker *checker, const struct node *call,
					     struct typed_node shape, const struct type *type)
{
	if (call->right->kind != NODE_NUMBER)
		return refuse(call->right, "write the length of a shape as a plain number");
	shape.type = type;
	shape.length = MIN(shape.length, call->right->number);
	return typed_add(checker, call, shape);
}

// An array of one character is C's old way to end a struct with a text of any length. The caller's
// own length counts for all other bytes in memory too.
static const struct typed_node *check_start(struct checker *checker, const struct node *node,
					    const struct type *type)
{
	const struct typed_node *start = check_object(checker, node);

	if (!start || start->type->kind != TYPE_ARRAY)
		return as_value(checker,
				type == &type_string ? at_text_class(checker, start) : start);
	if (type == &type_string && start->type->count > 1 && type_is_one_byte(start->type->target))
		return array_as_text(checker, start);
	return type == &type_string && start->type->count > 1 ? as_value(checker, start)
							      : as_scalar(checker, start);
}

// str(start, length) and buf(start, length).
static const struct typed_node *check_prefix(struct checker *checker, const struct node *call,
					     const struct type *type)
{
	const struct typed_node *start = check_start(checker, call->left, type), *length;

	if (start && start->kind == TYPED_SHAPE)
		return shape_prefix(checker, call, *start, type);
	if (start && start->kind == TYPED_CONDITIONAL && type_is_text(start->type))
		return refuse(call,
			      "this cannot shorten a choice of texts; put it around each of them");
	if (start)
		start = type_is_text(start->type) ? as_text(checker, start, checker->string_max)
						  : as_number(checker, start);
	if (!start || !(length = check_number(checker, call->right)))
		return NULL;
	return typed_add(
		checker, call,
		(struct typed_node){
			.kind = TYPED_PREFIX, .type = type, .left = start, .right = length });
}

const struct typed_node *check_str(struct checker *checker, const struct node *call)
{
	const struct typed_node *text;
	struct typed_node copy;

	if (call->right)
		return check_prefix(checker, call, &type_string);
	if (!(text = as_text(checker, check_start(checker, call->left, &type_string),
			     checker->string_max)))
		return NULL;
	copy = *text;
	// str(probe) is plain text, which equals only the whole provider:name.
	if (copy.kind == TYPED_PROBE)
		copy.kind = TYPED_LITERAL;
	return typed_add(checker, call, copy);
}

const struct typed_node *check_buf(struct checker *checker, const struct node *call)
{
	return check_prefix(checker, call, &type_bytes);
}

static const struct typed_node *truth(struct checker *checker, const struct node *node,
				      bool is_true)
{
	return typed_constant(checker, node, &type_s32, is_true);
}

// `probe` is known already, so no step need compare it. It matches with or without its provider.
static const char *probe_name_like(const struct checker *checker, const char *text)
{
	return strchr(text, ':') ? checker->label : checker->site->name;
}

const struct typed_node *check_glob(struct checker *checker, const struct node *node)
{
	const char *pattern = node->right->text;
	const struct typed_node *text;

	if (node->right->kind != NODE_STRING)
		return refuse(node->right, "a pattern in quotes must follow ~");
	text = check_node(checker, node->left);
	if (text && text->kind == TYPED_PROBE)
		return truth(checker, node,
			     !fnmatch(pattern, probe_name_like(checker, pattern), 0) ||
				     !fnmatch(pattern, checker->label, 0));
	if (!(text = as_text(checker, text, checker->string_max)))
		return NULL;
	return typed_add(
		checker, node,
		(struct typed_node){
			.kind = TYPED_GLOB, .type = &type_s32, .left = text, .text = pattern });
}

static bool is_in_quotes(const struct typed_node *typed)
{
	return typed->source && typed->source->kind == NODE_STRING;
}

// Enough of a string to tell whether it equals the other side.
static size_t compared_length(const struct checker *checker, const struct typed_node *other)
{
	return is_in_quotes(other) ? MIN(other->length, checker->string_max) : checker->string_max;
}

const struct typed_node *compare_texts(struct checker *checker, const struct node *node,
				       const struct typed_node *left,
				       const struct typed_node *right)
{
	const struct typed_node *literal = is_in_quotes(left) ? left : right;
	struct typed_node typed = { .kind = TYPED_SAME_TEXT, .op = node->op, .type = &type_s32 };

	if (is_in_quotes(literal) && (literal == left ? right : left)->kind == TYPED_PROBE)
		return truth(
			checker, node,
			probe_names_equal(literal->text, probe_name_like(checker, literal->text)) ==
				(node->op == OP_EQUAL));
	if (!(typed.left = as_text(checker, left, compared_length(checker, right))) ||
	    !(typed.right = as_text(checker, right, compared_length(checker, left))))
		return NULL;
	return typed_add(checker, node, typed);
}
